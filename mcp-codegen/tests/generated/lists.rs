use mcp_codegen::ToolList;

const TOOL: &str = r#"{"name": "größe", "inputSchema": {"type": "object"}}"#;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_ordinary_way_to_save_a_list_reads_the_same() {
    let plain = format!("{{\"tools\": [\n{TOOL}\n]}}");
    let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let nulls = r#"{"nextCursor": null, "tools": [{"name": "größe", "title": null, "outputSchema": null,
        "annotations": null, "inputSchema": {"type": "object", "properties": null, "required": null}}]}"#;
    let files = [
        format!("[{TOOL}]").into_bytes(),
        format!(r#"{{"jsonrpc": "2.0", "id": 1, "error": null, "result": {plain}}}"#).into_bytes(),
        nulls.into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into_bytes(),
    ];
    let expected = ToolList::from_slice(plain.as_bytes()).unwrap();
    assert_eq!(expected.tools()[0]["name"], "größe");
    for file in files {
        assert_eq!(ToolList::from_slice(&file).as_ref(), Ok(&expected));
    }
}

#[test]
fn other_input_is_rejected_with_its_location_and_cause() {
    let twice = format!("[{TOOL}, {TOOL}]");
    let cases: [(&[u8], &str); 12] = [
        (b"[\0]\0", "line 1, column 2: this is not UTF-8"),
        (b" \n", "it is empty"),
        (
            b"{\"tools\": [\n  {name: 1}]}",
            "line 2, column 4: not valid JSON",
        ),
        (b"{\"tools\": [", "cut short"),
        (
            b"[\n\"gr\xf6\xdfe\"]",
            "line 2, column 4: this is not UTF-8",
        ),
        (
            br#"{"prompts": []}"#,
            r#"the top level is an object with the keys ["prompts"]"#,
        ),
        (br#"{"tools": "none"}"#, "/tools is a JSON string"),
        (
            br#"{"error": {"message": "no\u001b"}}"#,
            r#"an error response, with the message "no\u001b""#,
        ),
        (
            br#"{"result": {"tools": [{"name": "a"}]}}"#,
            "/result/tools/0 has no `inputSchema`",
        ),
        (
            br#"[{"name": 7, "inputSchema": {}}]"#,
            "/0/name is a JSON integer; expected a JSON string",
        ),
        (b"[null]", "/0 is a JSON null"),
        (twice.as_bytes(), "/0 and /1 are both named"),
    ];
    for (file, expected) in cases {
        let error = ToolList::from_slice(file).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn one_page_of_a_list_says_so() {
    assert!(
        ToolList::from_slice(br#"{"result": {"tools": [], "nextCursor": "2"}}"#)
            .unwrap()
            .is_partial()
    );
}
