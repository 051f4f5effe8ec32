"""What a web page shows, and nothing else."""

import pytest

from dripstone.errors import PromptError
from dripstone.sources.source import Source
from tests.support import shared_files


def page_of(markup, encoding="utf-8"):
    [page] = Source(markup.encode(encoding), name="a.html").pages
    return page


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("", ""),
        ("<!-- only this -->", ""),
        ("<h1>A</h1><p>b\n  c<br>d</p><div>e</div><div>f</div>", "A\n\nb c\nd\n\ne\nf"),
        ("1,2<b>34</b>.50&nbsp;&euro; in&shy;voice", "1,234.50 € invoice"),
        ("10<sup>2</sup>, 1<sup>st</sup>", "10^2, 1st"),
        ("<del>20</del>15", "[struck out: 20] 15"),
        ("was <b style='text-decoration: red line-through'>$29</b>", "was [struck out: $29]"),
        ("<style>.a{text-decoration:line-through}</style><i class=a>2</i>1", "[struck out: 2] 1"),
        ("<s>1 <b>2</b><br></s>3", "[struck out: 1 2]\n3"),
        ("<p style='display:flex'><i>Qty</i><i>2</i>15.00", "Qty 2 15.00"),
        ("<style>.a{display:inline-block}</style><i class=a>3</i><i class=a>25.00</i>", "3 25.00"),
        ("<p style='display:flex'><i>$</i><i>19</i><i>.99</i>", "$19.99"),
        ("<a href=1>Docs</a><a href=2>Bl</a><a href=2>og</a>.", "Docs Blog."),
        ("<pre>a  b\n  c</pre>", "a  b\n  c"),
        ("<img alt='Paid' src=a.png><img src=b.png>", "[image: Paid]"),
        ("<iframe src=a.html></iframe>", "[not read: a.html]"),
        ("<html><body>a</body></html><p>b", "a\n\nb"),
        ("<ol start=3><li><p>a<li value=7>b<ul><li>c</ul><li>d</ol>", "3. a\n\n7. b\n- c\n8. d"),
        ("<ol type=I start=4><li>a</ol><ol type=a><li>b<li>c</ol>", "IV. a\na. b\nb. c"),
        ("<ol reversed start=2><li>a<li>b</ol>", "2. a\n1. b"),
        ("<ul><li></li></ul><p>a", "a"),
        ("Name <input value=Ada><input type=hidden value=x>", "Name [Ada]"),
        ("<input type=radio checked>Yes <input type=checkbox>No", "[x] Yes [ ] No"),
        ("<select><option>a<option selected>b</select><select><option>c</select>", "[b] [c]"),
        ("Note<textarea>a\nb</textarea>", "Note [a\nb]"),
        ("<div>" * 900 + "deep" + "</div>" * 900 + "end", "deep\nend"),
    ],
    ids=lambda value: value[:30],
)
def test_a_page_reads_as_it_is_shown(markup, text):
    assert page_of(markup).text == text


@pytest.mark.parametrize(
    "markup",
    [
        "<script>x</script><style>x</style><!-- x --><template><p>x</template>",
        "<p hidden><b>x</b></p>",
        "<p style='color:red; DISPLAY : none'>x</p><span style='visibility:hidden'>x</span>",
        "<style>/* c */ .a, #b {display:none}</style><p class='z a'>x</p><p id=b>x</p>",
        "<style>.a{display:block} .b{display:none}</style><p class='a b'>x</p>",
        "<style>.b{display:none !important} .a{display:block}</style><p class='a b'>x</p>",
    ],
)
def test_what_is_not_shown_is_left_out(markup):
    assert page_of(f"{markup}seen").text == "seen"


@pytest.mark.parametrize(
    "sheet",
    [
        "@media print {.a {display:none}}",
        ".a {display:none} .a.on {display:block}",
        ".b .a{display:none}",
        ".a{display:none} .on{display:block}",
        ".a{display:none!important} @media(min-width:768px){.on{display:block!important}}",
        r".a{display:none} @media(min-width:640px){.sm\:on{display:table-cell}}",
    ],
)
def test_what_is_hidden_only_sometimes_is_kept(sheet):
    assert page_of(f"<style>{sheet}</style><p class='a on sm:on'>seen").text == "seen"


def test_cells_keep_their_columns_and_the_header_is_known():
    page = page_of(
        "<table><caption>March</caption><tr><th rowspan=2>Day<th colspan=2>Sum"
        "<tr><th>Debit<th>Credit<tr><td rowspan=2>1<td><td><p>5</p><tr><td>7<td>&nbsp;"
        "<tr><td colspan=2>Total<td>2</table>after"
    )
    [table] = page.tables
    assert page.text[: table.start] == "March\n\n"
    assert page.text[table.start : table.header_end] == "Day | Sum | Sum\nDay | Debit | Credit"
    assert page.text[table.header_end : table.end] == "\n1 |  | 5\n1 | 7 | \nTotal |  | 2"
    assert page.text[table.end :] == "\n\nafter"


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<td>Pen<br>Ink<td><p>2<p>100<td>5", "Pen; Ink | 2; 100 | 5"),
        ("<td>Post<td colspan=2 align=right>4.99", "Post |  | 4.99"),
        ("<th>Sum<th colspan=2 style='text-align:right'>$9", "Sum |  | $9"),
        ("<td colspan=2 align=right>Sum<td>9", "Sum |  | 9"),
        ("<td rowspan=2>Pen<td>1<td rowspan=2>10<tr><td>2", "Pen | 1 | 10\nPen | 2 | "),
        (
            "<tr style='text-decoration:line-through'><td>Pen<td> <td>5",
            "[struck out: Pen] |  | [struck out: 5]",
        ),
    ],
)
def test_a_cells_values_stay_apart_and_in_their_place(rows, text):
    page = page_of(f"<table><tr><th>Item<th>Qty<th>Price<tr><td>a<td>1<td>2<tr>{rows}</table>")
    assert page.text == f"Item | Qty | Price\na | 1 | 2\n{text}"


def test_a_table_used_for_layout_is_read_as_prose():
    prose = "word " * 70 + "end"
    page = page_of(
        f"<table><tr><td>Menu<td><p>Dear Ada<p>{prose}<tr><td><table><tr><td>"
        "<table><tr><td>Tea<td>4<tr><td>Jam<td>5</table></table></table>"
    )
    assert [*filter(None, page.text.split("\n"))] == [
        "Menu",
        "Dear Ada",
        prose,
        "Tea | 4",
        "Jam | 5",
    ]
    assert len(page.tables) == 1


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("iso-8859-2", "iso-8859-2", "Śląsk"),
        ("iso-8859-1", "cp1252", "½ €"),
        ("shift_jis", "cp932", "①"),
        ("windows-1252", "utf-8", "Zoë"),
        ("utf-8", "cp1252", "Zoë Müller"),
        ("utf-8", "utf-16", "Zoë"),
        ("utf-16", "utf-8", "Ada"),
        ("nonsense", "utf-8", "Ada"),
    ],
)
def test_the_declared_charset_counts_unless_the_bytes_belie_it(declared, actual, text):
    assert page_of(f'<meta charset="{declared}"><p>{text}', actual).text == text


def test_deep_nesting_is_refused_and_not_cut():
    with pytest.raises(PromptError, match=r"a\.html: It is nested more than"):
        page_of("<div>" * 5000 + "deep")


def test_spans_cannot_fill_the_memory():
    with pytest.raises(PromptError, match="unpacks to over"):
        page_of("<table><tr><td colspan=1000 rowspan=0>a" + "<tr>" * 10_000)


@pytest.mark.parametrize("path", shared_files("documents", "markitdown/test_blog.html"))
def test_a_real_page_gives_its_prose_and_no_script(path):
    text = Source(path).text
    assert "Large language models (LLMs) are powerful tools" in text
    assert "function" + "(" not in text
