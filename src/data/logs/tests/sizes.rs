//! Records that are too large, and large files of records that are not.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{assert_says, found, of};

#[test]
fn a_line_or_a_row_that_is_too_large_spoils_no_other() {
    let long = "a".repeat(70_000);
    let good = json!({"prompt": "Hi.", "response": "Yes."});
    let chat = json!({"messages": vec![json!({"role": "user", "content": "Hi there."}); 3000]});
    for (file, cause) in [
        (format!("\n{}\n{good}", json!({"prompt": long})), "65536 bytes"),
        (format!("\n{chat}\n{good}"), "65536 bytes"),
        (format!("prompt,response\n\"{long}\n\",No.\nHi.,Yes."), "65536 bytes"),
        (format!("prompt,response\n{}\nHi.,Yes.", ",".repeat(20_000)), "16384 cells"),
    ] {
        let all = of(file);
        assert_says(&all[0], 2, cause);
        assert_eq!(&all[1..], std::slice::from_ref(&good));
    }
}

#[test]
fn a_large_page_of_small_records_is_read_as_a_small_one_is() {
    let record = |at| json!({"input": format!("Is bin {at} full?"), "output": "It is."});
    let page =
        |count| json!({"userId": "7", "data": Vec::from_iter((0..count).map(record)), "page": 1});
    let all = of(page(3000));
    assert_eq!((all.len(), &all[..3]), (3000, &of(page(3))[..]));
    assert_eq!(all[2999]["metadata"]["user"], "7");
}

fn workbook(strings: &str, row: &str) -> Vec<u8> {
    let header = r#"<row r="1"><c t="inlineStr"><is><t>prompt</t></is></c><c t="inlineStr"><is><t>response</t></is></c></row>"#;
    let original = std::fs::read("tests/fixtures/log.xlsx").unwrap();
    let mut original = zip::ZipArchive::new(Cursor::new(original)).unwrap();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let entry = original.by_index(index).unwrap();
        if !["sheet1.xml", "sharedStrings.xml"].iter().any(|it| entry.name().unwrap().ends_with(it))
        {
            zip.raw_copy_file(entry).unwrap();
        }
    }
    for (name, xml) in [
        ("xl/sharedStrings.xml", format!("<sst>{strings}</sst>")),
        (
            "xl/worksheets/sheet1.xml",
            format!(
                r#"<worksheet><sheetData>{header}<row r="2">{row}</row></sheetData></worksheet>"#
            ),
        ),
    ] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_small_workbook_that_would_fill_the_memory_is_refused() {
    let shared = r#"<c t="s"><v>0</v></c>"#;
    let repeated =
        workbook(&format!("<si><t>{}</t></si>", "a".repeat(30_000)), &shared.repeat(1000));
    assert_says(&found(&[&repeated]).unwrap()[0], 2, "65536 bytes");
    let countless = workbook(&"<si/>".repeat(2_500_000), shared);
    assert!(found(&[&countless]).unwrap_err().contains("bytes of memory"));
}
