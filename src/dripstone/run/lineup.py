"""Which model a run is asking just now, and in what form."""

from collections.abc import Sequence
from itertools import repeat

from dripstone.errors import DeadlineError, PromptError, ProviderError
from dripstone.messages import Message
from dripstone.model import ModelRequest
from dripstone.protocols.failures import refuses_key
from dripstone.providers.choose import require_supported_media
from dripstone.run.adapting import concession_to
from dripstone.run.prepared import PreparedAgent
from dripstone.run.retries import Pacing
from dripstone.run.traces import log
from dripstone.settings import changed

_ON_ITS_OWN = Pacing()


class Lineup:
    """An agent's model and then its fallbacks. A run only ever moves forward in it."""

    def __init__(
        self, agent: PreparedAgent, messages: list[Message], pacings: Sequence[Pacing]
    ) -> None:
        paced = zip((agent, *agent.fallbacks), pacings or repeat(_ON_ITS_OWN), strict=False)
        self._members = [
            (each, pace) for each, pace in paced if each is agent or _takes(each, messages)
        ]
        self._at = 0
        self._conceded: list[str] = []
        self.current = agent.adapted

    @property
    def has_next(self) -> bool:
        return self._at + 1 < len(self._members)

    @property
    def pacing(self) -> Pacing:
        return self._members[self._at][1]

    def require_media(self, messages: list[Message]) -> None:
        """After tools have added some. A fallback that cannot be sent them is left out."""
        require_supported_media(messages, self.current.capabilities, self.current.settings.model)
        later = self._members[self._at + 1 :]
        self._members[self._at + 1 :] = [each for each in later if _takes(each[0], messages)]

    def hand_over(self, reason: str) -> bool:
        if not self.has_next:
            return False
        self._at += 1
        before, self.current, self._conceded = self.current, self._members[self._at][0].adapted, []
        log.warning(
            "%s %s, so %s takes over", before.settings.model, reason, self.current.settings.model
        )
        return True

    def recovers_from(self, error: ProviderError | DeadlineError, request: ModelRequest) -> bool:
        """Whether there is another form or another model to try."""
        if isinstance(error, DeadlineError):
            return self.hand_over("stalled")
        current = self.current
        if concession := concession_to(error, request, current.settings, current.capabilities):
            self.current = PreparedAgent(changed(concession.settings, fallback=()))
            self._conceded.append(concession.description)
            return True
        # A wrong key is a mistake to mend, and must not quietly move the work to another bill.
        reason = f"failed with {error.status or error.code}"
        return not refuses_key(error) and self.hand_over(reason)

    def answered(self, is_repair: bool) -> None:
        """Only now is it known that the concessions were what the provider wanted.

        A repair has a schema of its own, so what was given up for it is not given up for good.
        """
        if self._conceded:
            model, conceded = self.current.settings.model, " and ".join(self._conceded)
            log.warning("%s refuses %s, so it is asked without", model, conceded)
            self._conceded = []
            if not is_repair:
                self._members[self._at][0].adapted = self.current


def _takes(fallback: PreparedAgent, messages: list[Message]) -> bool:
    try:
        require_supported_media(messages, fallback.capabilities, fallback.settings.model)
    except PromptError:
        return False
    return True
