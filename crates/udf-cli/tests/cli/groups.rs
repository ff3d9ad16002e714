//! SET scripts: grouping, ordering and spilling.

use std::collections::BTreeMap;

use crate::support::{Folder, shuffled};

/// The values of `x` in the order in which the script got them.
fn order_of(input: &str, options: &str) -> String {
    let output = Folder::new().pipe(input, &format!("run share --args x {options}")).output();
    let values = output.lines().skip(1).map(|line| line.rsplit(',').nth(1).unwrap());
    values.map(|value| value.trim_end_matches(".0")).collect::<Vec<_>>().join(" ")
}

#[test]
fn empty_input_gives_a_row_of_nulls_only_without_group_by() {
    let folder = Folder::with("in.csv", "k,x\n");
    assert_eq!(
        folder.udf("run total in.csv --args x --format jsonl").output(),
        "{\"total\":null}\n"
    );
    assert_eq!(folder.udf("run share in.csv --args x --order-by k").output(), "x,share\n\"\",\n");
    assert_eq!(folder.udf("run total in.csv --group-by k").output(), "k,total\n");
}

#[test]
fn keys_group_as_in_sql() {
    let input = "k,f,x\na,0,1\n,1,2\nab,1,4\na,-0.0,8\n,1.0,16\na,,32\n";
    assert_eq!(
        Folder::new().pipe(input, "run total --group-by k,f --types 'f DOUBLE'").output(),
        "k,f,total\na,0.0,9\na,,32\nab,1.0,4\n,1.0,18\n"
    );
    assert_eq!(Folder::new().pipe(input, "run total --args x").output(), "total\n63\n");
}

#[test]
fn groups_that_look_like_a_slip_get_a_note() {
    for slip in ["süd", "Süd ", "Süd.", "Su\u{308}d", "Ｓüｄ"] {
        let outcome =
            Folder::new().pipe(format!("k,x\nSüd,1\n{slip},2\n"), "run total --group-by k");
        assert!(outcome.output_noting("are two groups").contains(&format!("\n{slip},2\n")));
    }
}

#[test]
fn rows_are_ordered_within_groups() {
    let input = "k,at,x\nb,10,1\na,9,2\nb,,3\nb,9,4\na,9,10\nb,-1,6\n";
    for (options, order) in [
        ("--group-by k", "2 10 1 3 4 6"),
        ("--group-by k --order-by at", "2 10 6 4 1 3"),
        ("--group-by k --order-by 'at desc nulls first, x DESC'", "10 2 3 1 4 6"),
        ("--order-by x", "1 2 3 4 6 10"),
        ("--order-by at --types 'at VARCHAR(9)'", "6 1 2 4 10 3"),
    ] {
        assert_eq!(order_of(input, options), order, "{options}");
    }
}

#[test]
fn a_declared_order_applies() {
    let declaration =
        "CREATE RUST SET SCRIPT share (x DOUBLE ORDER BY x DESC) EMITS (x DOUBLE, s DOUBLE) AS";
    let output = Folder::with("share.sql", declaration).pipe("v\n1\n3\n", "run share.sql").output();
    assert_eq!(output, "x,s\n3.0,0.75\n1.0,0.25\n");
}

#[test]
fn a_spilled_sort_is_complete_and_stable() {
    const ROWS: u64 = 200_000;
    // Keys of many lengths with long shared starts, and one group that spans many blocks.
    let key = |row| match shuffled(row, ROWS) % 5_000 {
        ..2_000 => "large".to_owned(),
        group => format!("{}{group}", "k".repeat(group as usize % 40)),
    };
    let input: String = (1..=ROWS).map(|row| format!("{},{row}\n", key(row))).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    (1..=ROWS).for_each(|row| groups.entry(key(row)).or_default().push(row.to_string()));
    let expected = groups.into_values().flatten().collect::<Vec<_>>().join(" ");
    assert!(order_of(&format!("k,x\n{input}"), "--group-by k --sort-memory 1") == expected);
}

#[test]
fn every_type_sorts_by_value_in_memory_and_spilled() {
    const ROWS: u64 = 40_000;
    let huge = "9".repeat(30);
    // Each list ascends, and its neighbours differ as late in their bytes as they can.
    for (sql_type, values) in [
        ("BOOLEAN", "false|true"),
        ("DECIMAL(9,2)", "-9999999.99|-0.01|0|0.01|9999999.99"),
        ("DECIMAL(18,0)", "-999999999999999999|-1|0|1|4294967296|999999999999999999"),
        (
            "DECIMAL(36,0)",
            &format!("-{huge}|-1|0|18446744073709551615|18446744073709551616|{huge}"),
        ),
        ("DOUBLE", "-1e300|-1.5|-1e-300|0|1|1.0000000000000002|1e300"),
        ("VARCHAR(20)", "a|abcdefg|abcdefg\0|abcdefga|abcdefgabcdefg|abcdefgabcdefga|b|é"),
        ("DATE", "0001-01-01|1969-12-31|1970-01-01|9999-12-31"),
        ("TIMESTAMP(6)", "0001-01-01|1970-01-01|1970-01-01 00:00:00.000001|9999-12-31"),
        ("INTERVAL YEAR TO MONTH", "-1-00|0-00|0-01"),
        ("INTERVAL DAY TO SECOND", "-1 00:00:01|-1 00:00:00|-0 00:00:01|0 23:00:00|1 00:00:00"),
        ("HASHTYPE(8 BYTE)", "0000000000000000|0000000000000001|00000000000001ff|ff00000000000000"),
        ("GEOMETRY", "POINT (0 0)|POINT (0 2)|LINESTRING EMPTY"),
    ] {
        let values: Vec<_> = values.split('|').chain([""]).collect();
        let rank = |row| shuffled(row, ROWS) as usize / 7 % values.len();
        let input: String = (0..ROWS).map(|row| format!("{},{row}\n", values[rank(row)])).collect();
        for (order, memory, sign) in [("k", 192, 1), ("k DESC NULLS FIRST", 1, -1)] {
            let mut rows: Vec<_> = (0..ROWS).collect();
            rows.sort_by_key(|&row| sign * rank(row) as i64);
            let expected = rows.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
            let options =
                format!("--types 'k {sql_type}' --order-by '{order}' --sort-memory {memory}");
            assert!(order_of(&format!("k,x\n{input}"), &options) == expected, "{options}");
        }
    }
}

#[test]
fn more_runs_than_one_merge_takes() {
    // Each row fills a batch, and each batch a run.
    let padding = "k".repeat(1 << 20);
    let rows = (0..140).map(|row| format!("{}{padding},{row}\n", row % 2));
    let folder = Folder::with("in.csv", format!("k,x\n{}", rows.collect::<String>()));
    let output = folder.udf("run total in.csv --group-by k --sort-memory 1").output();
    assert_eq!(output.replace(&padding, ""), "k,total\n0,4830\n1,4900\n");
}
