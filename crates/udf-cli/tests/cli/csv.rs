//! CSV as people save it.

use crate::support::{Folder, Outcome};

const CLEAN: &str = "day,shop,price\n2026-03-02,Café,4.50\n2026-03-13,Kiosk,1234.00\n";
const TYPED: &str = "--types 'day DATE, price DECIMAL(9,2)'";

fn echo(file: impl AsRef<[u8]>, options: &str) -> Outcome {
    Folder::with("in.csv", file).udf(&format!("run echo in.csv {options}"))
}

fn utf16(to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{CLEAN}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn other_spellings_give_the_clean_result() {
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ", ").replace("Café", "\"Café\" "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n"),
        format!("{CLEAN},,\n,,\n"),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        CLEAN.replace(',', ";").replace("4.50", "4,5").replace("1234.00", "1.234,00"),
        CLEAN.replace("4.50", "\"4,50\"").replace("1234.00", "1234"),
        CLEAN.replace("2026-03-02", "02/03/2026").replace("2026-03-13", "13/03/2026"),
        CLEAN.replace("2026-03-02", "3/2/2026").replace("2026-03-13", "3/13/2026"),
        CLEAN.replace("2026-03-02", "02.03.2026").replace("2026-03-13", "13 Mar 2026"),
    ];
    let files = texts.map(String::into_bytes).into_iter();
    for file in files.chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(echo(&file, TYPED).output(), CLEAN, "{}", file.escape_ascii());
    }
}

#[test]
fn a_title_is_skipped_with_a_note() {
    for title in ["Sales\n", "Sales,,\n,,\n", "Sales, all shops\n\n", "By:,me,\nOn:,Monday,\n,,\n"]
    {
        for options in ["", TYPED] {
            let outcome = echo(format!("{title}{CLEAN}"), options);
            assert_eq!(outcome.output_noting("above the header"), CLEAN, "{title:?} {options}");
        }
    }
}

#[test]
fn what_is_ambiguous_is_refused_and_an_option_settles_it() {
    let (date, number) = ("--types 'x DATE'", "--types 'x DOUBLE'");
    let cases: [(&[u8], _, _, _, _); _] = [
        (b"x\n01/02/2026\n", date, "--date-order", "mdy", "x\n2026-01-02\n"),
        (b"x;y\n1,234;a\n", number, "--decimal-mark", "comma", "x,y\n1.234,a\n"),
        (b"x;y\n12.000;a\n", number, "--decimal-mark", "comma", "x,y\n12000.0,a\n"),
        (b"x;y\n12.000;a\n", number, "--decimal-mark", "point", "x,y\n12.0,a\n"),
        (b"x\n\"-1,234\"\n0.5\n", number, "--decimal-mark", "point", "x\n-1234.0\n0.5\n"),
        (b"x\n1,5\n2,5\n", number, "--separator", "';'", "x\n1.5\n2.5\n"),
        (b"x\nCaf\xe9\n", "", "--encoding", "latin1", "x\nCafé\n"),
        (b"x\0\n\0a\0\n\0", "", "--encoding", "utf-16le", "x\na\n"),
        (b"a,1\nb,2\n", "", "--no-header", "", "column1,column2\na,1\nb,2\n"),
        (b"a,b;c\nd,e;f\n", "", "--separator", "';'", "\"a,b\",c\n\"d,e\",f\n"),
        (b"a,,c\nd,e,f\ng,h,i\n", "", "--header-line", "1", "a,column2,c\nd,e,f\ng,h,i\n"),
        (b"k,n\na,1\nb,2\nTotal,3\n", "", "--totals-row", "skip", "k,n\na,1\nb,2\n"),
        (b"k,n\na,1\nSum,3\n", "", "--totals-row", "keep", "k,n\na,1\nSum,3\n"),
    ];
    for (file, types, option, value, expected) in cases {
        echo(file, types).fails_with(option);
        assert_eq!(echo(file, &format!("{types} {option} {value}")).output(), expected);
    }
}

#[test]
fn a_column_never_changes_its_decimal_mark() {
    let file = format!("x\n1.234\n{}\"4,5\"\n", "1\n".repeat(50_000));
    echo(file, "--types 'x DOUBLE'").fails_with("line 50003");
}

#[test]
fn a_value_is_not_taken_for_a_column_name() {
    echo("city,land\nRome,Italy\nBern,Switzerland\n", "--args italy").fails_with("no column");
}

#[test]
fn empty_rows_are_skipped_unless_they_are_asked_for() {
    for (file, skipped, kept) in [
        ("a,b\nx,y\n,\nz,\n", "a,b\nx,y\nz,\n", "a,b\nx,y\n\"\",\nz,\n"),
        ("a\nx\n\nz\n", "a\nx\nz\n", "a\nx\n\"\"\nz\n"),
    ] {
        assert_eq!(echo(file, "").output_noting("1 empty row, from line 3"), skipped);
        assert_eq!(echo(file, "--keep-empty-rows").output(), kept);
        assert_eq!(echo(kept, "").output(), kept);
    }
}

#[test]
fn text_cells_arrive_unchanged() {
    let file = "a,b\n lead,trail \n\"x,\"\"y\"\"\",\"two\r\nlines\"\nNULL,a;b|c\n";
    assert_eq!(echo(file, "").output(), file);
    assert_eq!(echo("size,n\n5\" disk,x\n", "").output(), "size,n\n\"5\"\" disk\",x\n");
    assert_eq!(echo(",2025,2026\n0,1,2\n", "").output(), "column1,2025,2026\n0,1,2\n");
}

#[test]
fn a_bad_cell_is_named_by_line_and_column() {
    for end in ["\n", "\r\n", "\r"] {
        let file = "note,n\n\n\"two\nlines\",1\n\nx,oops\n".replace('\n', end);
        echo(file, "--types 'n INT'").fails_with("in.csv: line 6, column \"n\"");
    }
    let long = format!("a,b\n{}1,x\nx,1\n", "1,1\n".repeat(100_000));
    echo(long, "--types 'a INT, b INT'").fails_with("line 100002, column \"b\"");
}

#[test]
fn damage_is_named_and_never_swallows_rows() {
    let cases: [(&[u8], _); _] = [
        (b"", "the input is empty"),
        (b"\n\n", "no line with column names"),
        (b"a,b\nx,\"y\nz,w\n", "line 2 opens a quote that is never closed"),
        (b"a,b\n\"5 in,x\n\"7 in,y\n", "line 2, cell 1 goes on after its closing quote"),
        (b"a,b\nx,y\nz\n", "line 3 (\"z\") has 1 cell"),
        (b"a,b\nx,y\nu,v,w\nx,y\n", "line 3 (\"u\") has 3 cells"),
        (b"a,b\nx,y\n\xc3,\xa9\n", "line 3 is not UTF-8"),
        (b"PK\x03\x04....", "workbook"),
    ];
    for (file, cause) in cases {
        echo(file, "").fails_with(cause);
    }
}

#[test]
fn large_cells_keep_their_rows() {
    let rows = (0..101).map(|row| format!("{row},\"{},\"\n", "é".repeat(100_000 + row)));
    let file = format!("id,text\n{}", rows.collect::<String>());
    assert!(echo(&file, "").output() == file);
}

#[test]
fn line_ends_and_characters_may_straddle_the_blocks_that_are_read() {
    // A row has seven bytes, so over seven blocks each of its bytes comes last in one.
    let file = format!("a\r\n{}", "😀x\r\n".repeat(80_000));
    assert!(echo(&file, "--keep-empty-rows").output() == file.replace('\r', ""));
    echo([file.as_bytes(), b"\xf0\x9f"].concat(), "").fails_with("line 80002 is not UTF-8");
    echo(b"a\rb\r\xff\r", "").fails_with("line 3 is not UTF-8");
}
