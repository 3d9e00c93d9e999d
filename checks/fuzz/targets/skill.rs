//! The input is a `SKILL.md`. It is rejected, or yields an entry that round-trips through JSON.
#![no_main]

use mcp_skills::{Skill, Skills};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let skills = Skills::from_files([("SKILL.md", bytes.to_vec())]);
    for skill in skills.iter().flat_map(Skills::entries) {
        let entry = serde_json::to_value(skill).unwrap();
        assert_eq!(&serde_json::from_value::<Skill>(entry).unwrap(), skill);
    }
});
