//! Comments that follow a quote or a bracket with no space, as in `'a'# b`. YAML forbids them, and the parser
//! has no option for them, but kubectl reads them.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::scan::offset;

/// The text with spaces in place of those comments, so that no offset changes.
pub fn blanked(text: &str) -> String {
    let is_suspect = |at: &usize| {
        let before = text.get(..*at).unwrap_or_default();
        before.ends_with(['\'', '"', ']', '}'])
    };
    let suspects = text.match_indices('#').map(|(at, _)| at).filter(is_suspect);
    let suspects: Vec<_> = suspects.collect();

    // Only a parser knows which of these are inside a value. It can read the text if each has a space.
    let spaced = super::split::inserted(text, &suspects, " ");
    let events = Parser::new_from_str(&spaced).map_while(Result::ok);
    let values = events.filter_map(|(event, span)| {
        let Event::Scalar { style, .. } = event else {
            return None;
        };
        // The added space ends a plain value, which would have gone on without it.
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        Some(offset(span.start)..offset(span.end) + usize::from(is_plain))
    });
    let mut values = values.peekable();

    let mut result = String::with_capacity(text.len());
    for (spaces_before, at) in suspects.into_iter().enumerate() {
        let space = at + spaces_before;
        while values.next_if(|value| value.end <= space).is_some() {}
        let is_in_value = values.peek().is_some_and(|value| value.contains(&space));
        if let Some(before) = text.get(result.len()..at).filter(|_| !is_in_value) {
            let rest = text.get(at..).unwrap_or_default();
            result += before;
            result += &" ".repeat(rest.find(['\r', '\n']).unwrap_or(rest.len()));
        }
    }
    let copied = result.len();
    result + text.get(copied..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_is_blanked() {
        for (text, expected) in [
            ("a: 'b'#é\r\nc: [d]#'#\n", "a: 'b'   \r\nc: [d]   \n"),
            ("a: '#b'# c", "a: '#b'   "),
            ("a: b'#c\nd: {}#", "a: b'#c\nd: {} "),
            ("a: |\n  'b'# c\nd: \"e\"#", "a: |\n  'b'# c\nd: \"e\" "),
        ] {
            assert_eq!(blanked(text), expected);
        }
    }
}
