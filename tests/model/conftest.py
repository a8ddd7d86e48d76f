import pytest

TABLES = {
    "people.csv": "sex,age,Net Pay,w,wave,treated\n"
    "f,20,1,1,1,1\nm,30,2,2,1,0\nf,NA,3,1,2,0\nm,50,4,2,2,1\nr,60,5,1,1,0\nf,35,6,3,2,0\n",
    "sexes.csv": "Sex;share\nf;50%\nm;40%\nr;10%\n",
    "kept.csv": "sex;share\nf;0,5\nm;0,5\nr;observed\n",
    "waves.csv": "wave,sex,n\n1,f,100\n1,m,200\n1,r,100\n2,f,450\n2,m,150\n",
    "points.csv": "k,share\n1,0.1\n2,0.3\n",
    "throws.csv": "x,n\n1,2\n2,3\n6,1\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in TABLES.items():
        (tmp_path / name).write_text(text)
    return tmp_path
