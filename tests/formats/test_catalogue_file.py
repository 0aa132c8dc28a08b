import pytest

from ctm_stream.errors import InputError
from ctm_stream.formats.catalogue_file import read_catalogue, read_learners, read_roster
from ctm_stream.formats.snapshot import Listing
from tests.formats.files import saved


@pytest.mark.parametrize(
    "content",
    [
        "item,skills\n01,a~~b\n02,b\n",
        "Question ID;KC\n01;a\n02;b\n01;b\n01;a\n",
        "item,a,b\n01,1,1\n02,0,1\n",
        ",a,b,wording\n01,x,X,Add them\n02,,1.0,Halve it\n",
        "item,a,b\n01,1,1\n02,0,1\nTotal,1,2\n",
        "id,a,b\n01,true,true\n02,false,true\n",
        '{"item":"01","skills":["a","b"]}\n{"item":"02","skills":["b"]}\n',
    ],
)
def test_lists_and_q_matrices_give_the_same_catalogue(tmp_path, content):
    catalogue = read_catalogue(saved(tmp_path, content))
    assert catalogue.listings == {"01": Listing(("a", "b")), "02": Listing(("b",))}
    assert catalogue.known.items == ()


def test_names_and_known_parameters(tmp_path):
    content = "item;name;skill;alpha;beta\nq1;Halves;x;8;0,4\nq1;;y;;\nq2;;x;;\n"
    catalogue = read_catalogue(saved(tmp_path, content))
    assert catalogue.listings == {"q1": Listing(("x", "y"), "Halves"), "q2": Listing(("x",))}
    [item] = catalogue.known.items
    assert (item.id, item.skills, item.parameters) == ("q1", ("x", "y"), (8, 0.4, 0, 1))


def test_logistic_parameters_are_not_a_q_matrix(tmp_path):
    catalogue = read_catalogue(saved(tmp_path, "item,a,b,algebra\nq1,1,-0.5,1\n"))
    assert catalogue.listings == {"q1": Listing(("algebra",))}
    assert catalogue.known.items[0].logistic == (1, -0.5, 0, 1)


def test_a_q_matrix_with_no_item_column_takes_the_ids_given(shared):
    path = shared / "data/tests/fraction_qmatrix.csv"
    items = [f"Item{number}" for number in range(1, 21)]
    listings = read_catalogue(path, items).listings
    assert list(listings) == items
    assert listings["Item1"].skills == ("alpha4", "alpha6", "alpha7")
    with pytest.raises(InputError, match="no item column"):
        read_catalogue(path)
    with pytest.raises(InputError, match="20 rows cannot be matched with 19 items"):
        read_catalogue(path, items[1:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,skill\n", "no items"),
        ("item,skill\nq,x\n,y\n", "line 3: the empty cell in column 'item'"),
        ("item,Thema\nq,algebra\n", "no skill column"),
        ("item,x,y\nq1,1,0\nq2,0,2\n", "line 3: '2' in column 'y' is not 0 or 1"),
        ("item,x,x\nq1,1,0\n", "needs a heading of its own"),
        ("item,name,skill\nq,A,x\nq,B,y\n", "line 3: item 'q' was named 'A' above"),
        ("item,skill,beta\nq,x,0.4\nq,y,0.5\n", "line 3: item 'q' has other parameters"),
        ("item,skill,alpha,beta\np,x,5,0.5\nq,x,-1,0.4\n", "line 3: .*alpha must be above 0"),
        ("item,skill\n" + "".join(f"q,{n}\n" for n in range(33)), "line 34: .* more than 32"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_catalogue(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(saved(tmp_path, content))


def test_a_name_typed_in_two_ways_is_pointed_out(tmp_path):
    notes = read_catalogue(saved(tmp_path, "item,skill\np,Ratio\nq,ratio\n")).notes
    assert notes == ["'Ratio', 'ratio' look alike, but are separate skills."]
    with pytest.raises(InputError, match=r"line 3: '7a' .* looks like '7A'"):
        read_roster(saved(tmp_path, "learner,cohort\na,7A\nb,7a\n"))


def test_a_roster(tmp_path):
    content = "Class;Student ID;First name;Last name\n7A;007;;\n7A;007;Ann;Lee\n7B;007;;\n"
    assert read_roster(saved(tmp_path, content)) == [("7A", "007", "Ann Lee"), ("7B", "007", None)]


def test_a_roster_of_one_cohort(tmp_path):
    path = saved(tmp_path, "learner\na\nb\n")
    assert read_roster(path, "7A") == [("7A", "a", None), ("7A", "b", None)]
    with pytest.raises(InputError, match="no column headed 'cohort'"):
        read_roster(path)
    with pytest.raises(InputError, match="line 3: the empty cell in column 'cohort'"):
        read_roster(saved(tmp_path, "learner,cohort\na,7A\nb,\n"))


def test_a_list_of_learners(tmp_path):
    content = "Leavers of July\n\nClass;Student ID\n7A;007\n\n7a; b \n;007\n"
    assert read_learners(saved(tmp_path, content)) == ["007", "b"]
    with pytest.raises(InputError, match="Put that heading above the ids"):
        read_learners(saved(tmp_path, "s-1\ns-2\n"))


@pytest.mark.parametrize("read", [read_learners, read_roster])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(tmp_path, read):
    with pytest.raises(InputError, match=r"line 3: '1,00235E\+11' .* rounded"):
        read(saved(tmp_path, "learner;cohort\n1E5;a\n1,00235E+11;a\n"))
