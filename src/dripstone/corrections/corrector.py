"""Decides what becomes of each reply of a run, and what to ask the model for next.

The loop calls `rule` with each reply. What happens depends on the draft that is held:

- None: the reply is judged, which means validated and checked. If it fails, it becomes the draft.
- A broken one, whose JSON stopped short: the reply must repeat its beginning, and completes it.
- Any other: the reply is merged into it, and the result is judged and becomes the new draft.

After a rejection the loop calls `next_request`. There are two ways to ask: a *repair* asks for only
the wrong values, under a small schema made for them, and otherwise the whole answer is asked for
again. Either kind of reply goes through the same merge, whichever was asked for.

Two last resorts can still lead to an accepted answer. A value that is not in the source is
withdrawn once the model has been asked about it `MOST_ASKS` times. And with `drop_invalid`, the
list items that are still wrong after the last call are dropped.

Judging may run the user's async checks, so it is passed in as a function.
"""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dripstone.attempts import Path, Problem, Repair, dotted
from dripstone.corrections.beginning import Completion
from dripstone.corrections.draft import Answer, Draft, Judgement
from dripstone.corrections.edits import (
    ABSENT,
    ancestors,
    droppable_item,
    is_within,
    value_in,
    with_value,
)
from dripstone.corrections.homes import without_settled_strays
from dripstone.corrections.inquiry import invented_items, is_quotation, values_from_answers
from dripstone.corrections.intent import WITHDRAW
from dripstone.corrections.merge import Edits, Merge
from dripstone.corrections.requests import MAX_MISSES, MAX_SITES, RepairRequest
from dripstone.corrections.sites import Site, site_at, sites_of
from dripstone.output.conform import Conformer
from dripstone.output.output_type import OutputType
from dripstone.output.shapes import Choice, Shape
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json
from dripstone.results import Evidence

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner

type Judge = Callable[[Json], Awaitable[Judgement]]

MOST_ASKS = 2
"""How often the model is asked to quote the source for one value, before the value is given up."""

_OUTSIDE = "This stood outside the list"
_UNCLEAR = "Your answers disagree on whether this belongs"


@dataclass(frozen=True, slots=True)
class Ruling:
    """What became of one reply. With no problems, the answer is accepted."""

    data: Json = None
    output: Any = None
    evidence: Evidence | None = None
    problems: tuple[Problem, ...] = ()
    repairs: tuple[Repair, ...] = ()
    unmendable: tuple[Problem, ...] = ()
    """The problems for which the model says that the source has no valid value."""
    lacks_evidence: bool = False
    """Whether some of the problems are values that are not in the source."""


def _accepted(judgement: Judgement, repairs: tuple[Repair, ...] = ()) -> Ruling:
    return Ruling(judgement.data, judgement.output, judgement.evidence, repairs=repairs)


class Corrector:
    def __init__(
        self,
        output: OutputType | None,
        parsing: ParserContext,
        examiner: Examiner | None,
        repairs_only: bool = False,
    ) -> None:
        """`repairs_only` is for an answer that is too long to be asked for again."""
        self._repairs_only = repairs_only
        self._most_sites = MAX_MISSES  # halved each time that a request is too long for the model
        self._output, self._parsing, self._examiner = output, parsing, examiner
        self._asks: Counter[Path | None] = Counter()  # how often each miss has been asked about
        self._drop_invalid = self._has_rejected = False
        self._draft: Draft | None = None
        self._request: RepairRequest | None = None
        self.last_call_failed = False
        """Whether the last reply was a correction that did not fix what it was asked to."""
        self._repair_keys: set[str] = set()
        """The keys that repairs have asked for, such as `lines.0.qty`, which the answer itself
        cannot have. They tell a reply to a repair from a whole answer."""

    @property
    def kept(self) -> Json:
        """The draft's data if a later reply can only mend it, and None if it may replace it."""
        draft = self._draft
        return draft.data if draft and draft.state == "whole" else None

    @property
    def _shape(self) -> Shape:
        assert self._output is not None  # text has no shape, and never becomes a draft
        return self._output.shape

    @property
    def _sites(self) -> dict[str, Site]:
        """What the last request asked for, by key. Empty if it asked for the whole answer."""
        return self._request.sites if self._request else {}

    async def rule(self, answer: Answer, judge: Judge, may_drop: bool, is_last: bool) -> Ruling:
        """Take what may be taken from a reply. `is_last` says that no further call can be made."""
        draft, self._drop_invalid = self._draft, may_drop
        if answer.fault or (draft and answer.outside):
            ruling = self._unreadable(answer)
        elif draft is None:
            ruling = await self._first_reply(answer, judge)
        elif draft.state == "broken":
            ruling = await self._after_a_break(draft, answer.data, judge)
        else:
            ruling = await self._merge_reply(draft, answer.data, judge)
        self._has_rejected = True
        if ruling.lacks_evidence and not ruling.unmendable:
            ruling = await self._without_unsupported(ruling, judge, is_last)
        if ruling.problems and is_last and self._drop_invalid and not ruling.unmendable:
            return await self._without_invalid_items(ruling, judge)
        return ruling

    def next_request(self, is_new_model: bool = False) -> RepairRequest | None:
        """The repair to ask for, or None for the whole answer.

        A model that fails at one form may manage the other, so after a failure they take turns.
        """
        draft, last, self._request = self._draft, self._request, None
        if draft is None or self._output is None or draft.state != "whole":
            return None
        around = {outer for path in draft.doubts for outer in ancestors(path)}
        problems = [problem for problem in draft.problems if problem.path not in around]
        if self._repairs_only:
            problems = [
                each for problem in problems for each in _on_plain_values(problem, draft.data)
            ]
        sites = sites_of(draft.questions + problems, draft.data, self._shape, draft.misses)
        if sites is not None:
            asked = sites[: min(MAX_MISSES if draft.misses else MAX_SITES, self._most_sites)]
            request = RepairRequest(draft, asked, self._output.shapes)
            misses = [site.path for site in asked if site.miss]
            self._asks.update(misses)
            is_small = len(sites) <= MAX_SITES and request.is_smaller_than_the_answer
            must_repair = draft.doubts or misses or self._repairs_only or is_new_model
            # After a failure the two forms take turns. Otherwise a repair follows a repair.
            prefers_repair = last is None if self.last_call_failed else last or is_small
            if must_repair or prefers_repair:
                self._request = request
                self._repair_keys |= {k for k, site in request.sites.items() if site.path != (k,)}
        return self._request

    def smaller_request(self) -> RepairRequest | None:
        """A repair of half as many values, after one that was too long. None if it had only one."""
        sites = self._sites.values()
        if len(sites) < 2:
            return None
        self._asks.subtract(site.path for site in sites if site.miss)
        self._most_sites = len(sites) // 2
        return self.next_request(is_new_model=True)

    async def _first_reply(self, answer: Answer, judge: Judge) -> Ruling:
        judgement = await judge(answer.data)
        if not judgement.problems and not answer.outside:
            return _accepted(judgement)
        data, doubts = judgement.data, dict[Path, str]()
        if answer.outside:
            data, doubts = self._with_items(data, (), answer.outside)
        return self._keep_as_draft(replace(judgement, data=data), doubts, ())

    async def _after_a_break(self, draft: Draft, reply: Json, judge: Judge) -> Ruling:
        """Complete a broken draft from a reply, unless that differs from it for no known reason."""
        self.last_call_failed = True
        completion = Completion(draft.data, self._interpreted(draft, reply), self._shape)
        if completion.falls_short:
            return self._rejection(_restart_problem(completion.departures[0]))
        judgement = await judge(completion.data)
        wrong = {problem.path for problem in judgement.problems}
        for path in completion.departures:
            # An error about a whole list does not say why one of its items should differ.
            item = next((n for n, step in enumerate(path, 1) if type(step) is int), 0)
            if wrong.isdisjoint(path[:n] for n in range(item, len(path) + 1)):
                return self._rejection(_restart_problem(path))
        if not judgement.problems:
            return _accepted(judgement)
        ruling = self._keep_as_draft(judgement, {}, ())
        # Only now has the beginning been judged. The reply may have mended what is wrong in it.
        if self._draft and completion.data != self._interpreted(draft, reply):
            ruling = await self._merge_reply(self._draft, reply, judge)
        self.last_call_failed = False
        return ruling

    async def _merge_reply(self, draft: Draft, reply: Json, judge: Judge) -> Ruling:
        """Merge a reply into the draft and judge the result.

        The merge is discarded if it gave up good values and cured nothing, or if it would move a
        doubt that the model has not answered to another index.
        """
        merge = self._merge(draft, self._interpreted(draft, reply))
        data, withdrawals = without_settled_strays(draft.strays, merge)
        judgement = await judge(data)
        doubts = self._open_doubts(draft, merge, judgement)
        if _cured_nothing(draft, merge, judgement) or self._would_renumber(draft, merge, doubts):
            self.last_call_failed = True
            await judge(draft.data)  # so that the reader holds the draft's items again
            return self._rejection()
        repairs = (*merge.changes, *withdrawals)
        self._asks = Counter({path and merge.moved(path): n for path, n in self._asks.items()})
        if not judgement.problems and not doubts:
            return _accepted(judgement, repairs)
        wanted = [site.path for site in self._sites.values()] if self._request else draft.named
        still_wrong = _problems_within(judgement, map(merge.moved, wanted))
        stuck = _problems_within(judgement, map(merge.moved, merge.stuck))
        wider = {p: self._widened(p, judgement.data, is_stuck=False) for p in still_wrong}
        wider |= {p: self._widened(p, judgement.data, is_stuck=True) for p in stuck}
        problems = [*judgement.problems, *filter(None, wider.values())]
        self.last_call_failed = draft.state == "whole" and any(not wider[p] for p in still_wrong)
        ruling = self._keep_as_draft(replace(judgement, problems=problems), doubts, repairs)
        return replace(ruling, unmendable=tuple(p for p in stuck if not wider[p]))

    def _widened(self, problem: Problem, data: Json, is_stuck: bool) -> Problem | None:
        """An error on the object around a value that could not be fixed, so that it may all change.

        That helps if a validator compares the value with its siblings, one of which may be the
        wrong one. If the value `is_stuck` (the source has none), it helps if the object is optional
        or may be of another kind. Otherwise this is None.
        """
        path, root = problem.path, self._shape
        site, parent = site_at(path, data, root), site_at(path[:-1], data, root)
        if not (path and site and parent) or type(parent.before) is not dict:
            return None
        may_be_left_out = parent.is_optional and type(parent.parent) is dict
        has_other_kinds = type(parent.shape) is Choice and len(parent.shape.choices) > 1
        if (is_stuck and (may_be_left_out or has_other_kinds)) or (
            site.shape.sees_siblings and not is_stuck
        ):
            return Problem(path[:-1], f"Its {path[-1]} cannot be made valid as it stands")
        return None

    def _would_renumber(self, draft: Draft, merge: Merge, doubts: dict[Path, str]) -> bool:
        """Whether an unanswered doubt would be asked again under another index.

        The model still sees the earlier question, and would answer for the wrong item.
        """
        asked = (site.path for site in self._sites.values())
        unanswered = (path for path in asked if path in draft.doubts and path not in merge.answered)
        return any(path != merge.moved(path) and merge.moved(path) in doubts for path in unanswered)

    def _interpreted(self, draft: Draft, reply: Json) -> Json:
        """The reply in a form that can be merged: `Edits` if it answers a repair, and otherwise the
        whole answer, conformed to the type."""
        sites = self._sites
        keys = reply.keys() if type(reply) is dict else set()
        answered = [(site, reply[key]) for key, site in sites.items() if key in keys]
        is_repair = keys <= sites.keys() or keys & sites.keys() & self._repair_keys
        if not (answered and (is_repair or any(s.miss and is_quotation(a) for s, a in answered))):
            if keys & self._repair_keys:  # an answer to an earlier repair, which is not data
                reply = {key: reply[key] for key in reply if key not in self._repair_keys}
            return Conformer(self._parsing).conform(reply, self._shape)
        values = {}
        for site, answer in (each for each in answered if not each[0].miss):
            value = self._conformed(answer, site)
            is_cleared = value is None and site.shape.takes_null and type(site.parent) is dict
            # Asked whether it stays, null is a plain answer.
            values[site.path] = WITHDRAW if is_cleared and site.path in draft.doubts else value
        if self._examiner:
            misses = [each for each in answered if each[0].miss]
            values |= values_from_answers(misses, self._examiner, self._conformed)
        return self._edits(draft, values)

    def _conformed(self, value: Json, site: Site) -> Json:
        return Conformer(self._parsing, intercepted=site.intercepted).conform(value, site.shape)

    def _edits(self, draft: Draft, values: dict[Path, Json]) -> Json:
        """Values by their paths as `Edits`, with the items marked that the model made up."""
        if () in values:  # the answer is one plain value
            return None if values[()] is WITHDRAW and self._shape.takes_null else values[()]
        edits = Edits.of(values)
        withdrawn = {path for path, value in values.items() if value is WITHDRAW}
        edits.invented = invented_items(draft.misses, withdrawn)
        return edits

    def _merge(self, draft: Draft, reply: Json) -> Merge:
        """Merge cautiously. If that changes nothing, take the reply's order and gaps as meant."""
        merge = Merge(draft, reply, self._shape, self._drop_invalid)
        if merge.changes:
            return merge
        return Merge(draft, reply, self._shape, self._drop_invalid, literally=True)

    def _open_doubts(self, draft: Draft, merge: Merge, judgement: Judgement) -> dict[Path, str]:
        """The values that the model must still keep or withdraw, by their paths after the merge.

        Only a value that its container can do without is worth asking about.
        """

        def error_around(path: Path) -> str | None:
            now = merge.moved(path) or ()
            around = (p for p in judgement.problems if p.path != now and is_within(now, p.path))
            return next((problem.message for problem in around), None)

        doubts = {
            path: why
            for path, why in draft.doubts.items()
            if path not in merge.answered and (why in (_OUTSIDE, _UNCLEAR) or error_around(path))
        }
        doubts |= dict.fromkeys(merge.unclear, _UNCLEAR)
        for path in merge.left_out:
            if draft.state == "disputed":
                doubts[path] = _UNCLEAR
            elif not merge.changes and (error := error_around(path)):
                # Leaving it out was all that the model did about that error.
                doubts.setdefault(path, f"You left this out, after: {error}")
        placed = {merge.moved(path): why for path, why in doubts.items()}
        return {
            path: why
            for path, why in placed.items()
            if path
            and (site := site_at(path, judgement.data, self._shape))
            and site.is_optional
            and site.before is not ABSENT
        }

    def _keep_as_draft(
        self, judgement: Judgement, doubts: dict[Path, str], repairs: tuple[Repair, ...]
    ) -> Ruling:
        """Make a rejected answer the draft.

        List items that were written under an unknown key are moved into their list, each as a
        doubt.
        """
        data, problems = judgement.data, judgement.problems
        if self._output is None:  # text has no parts to keep
            self.last_call_failed = self._has_rejected
            return Ruling(problems=tuple(problems))
        for stray in judgement.strays:
            if stray.items:
                data = with_value(data, stray.path, ABSENT)
                data, added = self._with_items(data, stray.homes[0], stray.items)
                doubts = doubts | added
                problems = [problem for problem in problems if problem.path != stray.path]
        strays = [stray for stray in judgement.strays if not stray.items]
        self._draft = Draft(data, problems, "whole", strays, doubts, judgement.misses or {})
        return replace(self._rejection(), repairs=repairs)

    def _with_items(
        self, data: Json, path: Path, items: Sequence[Json]
    ) -> tuple[Json, dict[Path, str]]:
        """The data with these items added to the list at `path`, and a doubt for each of them."""
        site = site_at(path, data, self._shape)
        assert site is not None
        longer = self._conformed([*site.before, *items], site)
        doubts = {(*path, at): _OUTSIDE for at in range(len(site.before), len(longer))}
        return with_value(data, path, longer) if path else longer, doubts

    def _unreadable(self, answer: Answer) -> Ruling:
        """Reject a reply that could not be read as one answer.

        It never changes a whole draft. With no draft, or a broken one, what could be read is kept.
        """
        draft = self._draft
        fault = Problem((), answer.fault or "Some items stand outside the list. Put them in it.")
        self.last_call_failed = self._has_rejected
        if self._output is None or not answer.fault or type(answer.data) not in (dict, list):
            return self._rejection(fault)
        data = Conformer(self._parsing).conform(answer.data, self._shape)
        if draft is None:
            self._draft = Draft(data, [fault], answer.state)
        elif draft.state == answer.state == "broken":
            further = Completion(draft.data, data, self._shape)
            if not further.falls_short:
                self._draft = replace(draft, data=further.data)
        return self._rejection(fault, *answer.problems)

    def _rejection(self, *first: Problem) -> Ruling:
        """A ruling with these problems, and then all that is still wrong with a whole draft."""
        draft, problems = self._draft, [*first]
        if draft and draft.state == "whole":
            problems += [*draft.problems, *draft.questions]
        lacks_evidence = bool(draft and draft.misses)
        return Ruling(
            self.kept, problems=tuple(dict.fromkeys(problems)), lacks_evidence=lacks_evidence
        )

    async def _without_unsupported(self, ruling: Ruling, judge: Judge, is_last: bool) -> Ruling:
        """Withdraw the values that are still not in the source after the model was asked enough.

        The examiner may excuse one, which then stays.
        """
        draft, enough = self._draft, 1 if is_last else MOST_ASKS
        assert draft is not None
        spent = [path for path in draft.misses if self._asks[path] >= enough]
        if not spent:
            return ruling
        assert self._examiner is not None
        misses = ((path, draft.misses[path]) for path in spent)
        values = {
            path: miss.claim.value if self._examiner.excuse(miss, miss.claim.value) else WITHDRAW
            for path, miss in misses
        }
        later = await self._merge_reply(draft, self._edits(draft, values), judge)
        return replace(later, repairs=(*ruling.repairs, *later.repairs))

    async def _without_invalid_items(self, ruling: Ruling, judge: Judge) -> Ruling:
        """For `drop_invalid`: accept the draft without its wrong items, if it is then valid."""
        draft = self._draft
        if draft is None or draft.state != "whole" or draft.doubts:
            return ruling
        items = {droppable_item(problem.path) for problem in draft.problems}
        outermost = sorted(item for item in items if item and items.isdisjoint(ancestors(item)))
        if None in items:
            return ruling
        data = draft.data
        for item in reversed(outermost):  # from the end, so that the other indexes hold
            data = with_value(data, item, ABSENT)
        judgement = await judge(data)
        if judgement.problems:
            return ruling
        drops = (Repair("withdrawn", item, value_in(draft.data, item), None) for item in outermost)
        return _accepted(judgement, (*ruling.repairs, *drops))


def _on_plain_values(problem: Problem, data: Json) -> list[Problem]:
    """An error about an object that holds a list, restated for each member that is not a list.

    A repair of the whole object would have to repeat the list, which may be too long for that.
    """
    value = value_in(data, problem.path)
    if (
        type(value) is not dict
        or list not in map(type, value.values())
        or int in map(type, problem.path)
    ):
        return [problem]
    plain = [key for key, member in value.items() if type(member) is not list]
    return [Problem((*problem.path, key), problem.message) for key in plain] or [problem]


def _problems_within(judgement: Judgement, places: Iterable[Path | None]) -> list[Problem]:
    """The problems that are at one of these places, or inside one."""
    outer = set(places)
    return [p for p in judgement.problems if not outer.isdisjoint((*ancestors(p.path), p.path))]


def _restart_problem(path: Path) -> Problem:
    return Problem(
        (),
        f"It leaves out or changes {dotted(path) or 'the start'}. Begin again from the start, and "
        "repeat exactly what you had given before the JSON broke.",
    )


def _cured_nothing(draft: Draft, merge: Merge, judgement: Judgement) -> bool:
    """Whether values that had passed were given up or reordered for an error that remains."""
    if not merge.provisional:
        return False
    remaining = {(problem.path, _without_figures(problem)) for problem in judgement.problems}
    return any(
        (merge.moved(problem.path), _without_figures(problem)) in remaining
        and any(is_within(path, problem.path) for path in merge.provisional)
        for problem in draft.problems
    )


def _without_figures(problem: Problem) -> str:
    """The message without its numbers: a sum that is still wrong is the same error as before."""
    return re.sub(r"[-\d.,]+", "", problem.message)
