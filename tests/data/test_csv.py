import csv
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from domainshift import data
from domainshift.data import sheet
from domainshift.errors import UserError

CLEAN = "width,net weight,label\n1.5,20,1\n-2.25,1234.5,10\n3,0.125,2\n"
VALUES = np.array([[1.5, 20], [-2.25, 1234.5], [3, 0.125]], np.float32)


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return tmp_path / "data.csv"

    return save


TABLES = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'width,net weight,label\n"1,5",20,1\n"-2,25","1234,5",10\n3,",125",2',
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " ,\xa0 "),
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n") + ",,,,\n",
    "a caption": "sep=;\nParcels, May;;\n\n" + CLEAN.replace(",", ";"),
    "labels with decimals": CLEAN.replace(",1\n", ",1.0\n").replace(",10\n", ",10.00\n"),
    "pandas' index": ",width,net weight,label\n0,1.5,20,1\n1,-2.25,1234.5,10\n2,3,0.125,2\n",
    "ids": "Class,ID,width,net weight\n1,a,1.5,2e1\n10,b,−2.25,1234.5\n2,c,+3,.125\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_every_saved_table_equals_the_clean_one(save, form):
    source = data.load(save(TABLES[form]))
    np.testing.assert_array_equal(source.inputs(), VALUES, strict=True)
    assert (source.labels.tolist(), source.class_names) == ([0, 2, 1], ("1", "2", "10"))
    assert (source.form.columns, source.names) == (("width", "net weight"), ("0", "1", "2"))


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e6, 1e6, width=32)] * 2), min_size=1, max_size=60),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    label=st.sampled_from(["=1+1", "<script>", 'a "b", c; d', "猫"]),
)
def test_any_dialect_gives_its_values(tmp_path_factory, rows, delimiter, mark, quoting, label):
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    cells = [[*(f"{x:.9e}".replace(".", mark) for x in row), label] for row in rows]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([[*"xy", "label"], *cells])
    source = data.load(path)
    np.testing.assert_array_equal(source.values, np.float32(rows), strict=True)
    assert source.class_names == (label,)


def test_another_domain_follows_the_source(save):
    form = data.load_source(save(CLEAN.replace("label", "grade")), label_column="Grade").form
    other = save("notes;Net_Weight;grade;WIDTH\nwet;7,5;10,0;8\n;9;2;6\n")
    target = data.load_target(other, like=form)
    assert (target.values.tolist(), target.accuracy([2, 1])) == ([[8, 7.5], [6, 9]], 1)
    unread = data.load_unlabelled(save("grade,net weight,width\nNA,1,2\n,3,4\n"), like=form)
    assert unread.values.tolist() == [[2, 1], [4, 3]]
    with pytest.raises(UserError, match="lacks the source's columns 'net weight'; it has 'width'"):
        data.load_unlabelled(save("width,weight\n1,2\n"), like=form)
    with pytest.raises(UserError, match=r"holds RGB images; expected examples of shape \(2,\)"):
        data.load_unlabelled("sample", like=form)


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "a,label,b\n1,,2\n", "0,1\n1,2\n"])
def test_a_table_without_labels_is_a_domain(save, text):
    domain = data.load(save(text))
    assert (type(domain), domain.values.tolist()) == (data.Domain, [[1, 2]])


def test_labels_are_never_a_feature_of_unlabelled_data(save):
    np.testing.assert_array_equal(data.load_unlabelled(save(CLEAN)).values, VALUES)


def test_a_table_in_an_npz_equals_the_csv(save, tmp_path):
    np.savez(tmp_path / "a.npz", features=VALUES.astype(float), label=["1", "10", "2"])
    assert data.load(tmp_path / "a.npz") == data.load(save(CLEAN))
    np.savez(tmp_path / "a.npz", features=[[1, 2], [1e300, 4]])
    with pytest.raises(UserError, match=r"row 1 has 1e\+300 in column 0"):
        data.load(tmp_path / "a.npz")


FAULTS = {
    "": "has no rows",
    "a,label\n": "has no rows",
    "a,b\n1,2\n": "has no column of labels; it has 'a', 'b'",
    "a,class,target\n1,2,3\n": "any of the columns 'class', 'target' could hold the labels",
    "a,A,label\n1,2,3\n": "has 2 columns named 'a'",
    "a,,label\n1,2,3\n": "expected a name for every column",
    "label\nx\n": "expected columns of paths or numbers too",
    "a,label\n1,x\n2,x\n1,5,x\n": "line 4 has 3 cells, expected 2",
    "a,label\n1,x\n\n,x\n": "line 4 has '' under 'a', expected a finite number. Fill it in",
    "a,label\nnan,x\n": "line 2 has 'nan' under 'a'",
    "a,label\n1e39,x\n": "line 2 has '1e39' under 'a'",
    "a,label\n1_0,x\n": "line 2 has '1_0' under 'a'",
    'a,label\n"1\n2",x\n': "under 'a', expected a finite number",
    "a;label\n1.234,5;x\n": "no thousands separators",
    'a,label\n"1,234",x\n5,x\n': "'1,234' under 'a', which may have three decimals or a thousands",
    "a;label\n1.234;x\n": "'1.234' under 'a', which may have three decimals",
    "a;label\n1,5;x\n1.234;x\n": "line 2 has '1,5' under 'a', but line 3 has '1.234'",
    "a,label\n1,x\n2,\n": "line 3 has the label '', which marks a missing one",
    "a,label\n1,Cat\n2,cat.\n": "line 3 has the label 'cat.', and an earlier line 'Cat'",
    "a,label\n1,x\0\n": "control character",
    "path,label\ngone.png,x\n": "line 2 lists 'gone.png', but there is no file",
    "photo,mask,label\na.png,b.png,x\n": "several columns of files",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named(save, text):
    with pytest.raises(UserError) as error:
        data.load_source(path := save(text))
    assert str(error.value).startswith(f"{path}: ")
    assert FAULTS[text] in str(error.value)


def test_a_first_row_of_numbers_is_not_lost_as_a_header(save):
    with pytest.raises(UserError, match="expected a name for every column"):
        data.load(save("1.5,2\n3,4\n"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_told_how_to_save(save, encoding):
    with pytest.raises(UserError, match=r'not UTF-8 text\. Save it as "CSV UTF-8"'):
        data.load(save("a,label\n1,café\n", encoding))


def test_an_oversized_file_is_not_read(save):
    with (path := save("")).open("r+b") as file:
        file.truncate(sheet.MAX_GIB * 2**30 + 1)
    with pytest.raises(UserError, match="the limit is 2 GiB"):
        data.load(path)


@pytest.fixture
def pets(tmp_path):
    for shade, name in enumerate(["cat/é, 1.png", "dog/2.PNG"]):
        path = tmp_path / "pets" / unicodedata.normalize("NFD", name)
        path.parent.mkdir(parents=True)
        Image.new("L", (9, 9), shade).save(path)
    return data.load(tmp_path / "pets")


@pytest.mark.parametrize(
    "text",
    [
        'path,label\n"pets/cat/é, 1.png",cat\npets/dog/2.PNG,dog\n',
        "Species;Photo\r\ncat ;pets\\cat\\é, 1.png\r\ndog;.\\pets\\dog\\2.PNG\r\n;\r\n",
        "pets/cat/é, 1.png\tcat\n{folder}/pets/dog/2.PNG\tdog",
        'id,file,notes,class\n7,"pets/cat/é, 1.png",,cat\n8,pets/dog/2.PNG,wet,dog\n',
    ],
)
def test_a_list_of_paths_equals_the_folder(save, pets, tmp_path, text):
    source = data.load(save(text.format(folder=tmp_path)))
    assert (source, source.class_names) == (pets, ("cat", "dog"))


@pytest.mark.parametrize("header", ["", "path\n"])
def test_paths_alone_are_unlabelled(save, pets, header):
    domain = data.load(save(f'{header}"pets/cat/é, 1.png"\npets\\dog\\2.PNG\n'))
    assert (domain, domain.names) == (pets.unlabelled, ["pets/cat/é, 1.png", "pets\\dog\\2.PNG"])


def test_an_image_has_one_class(save, pets):
    with pytest.raises(UserError, match=r"2\.PNG as 'dog' and as 'cat'"):
        data.load(save("path,label\npets/dog/2.PNG,dog\npets/dog/2.PNG,cat\n"))


def test_a_second_column_of_labels_never_becomes_a_feature_unasked(save):
    path = save("a,target,label\n1,0,cat\n2,1,dog\n")
    with pytest.raises(UserError, match="could hold the labels"):
        data.load(path)
    assert data.load(path, label_column="label").columns == ("a", "target")
