//! Helpers that put users' text into messages safely, and suggest a name for a misspelt one.

use std::{cell::LazyCell, fmt::Display};

use rapidfuzz::distance::osa;

/// Long enough to show any valid label value or volume name in full.
const QUOTE_CHARS: usize = 63;
const LISTED_ITEMS: usize = 5;

/// Quotes `text`, escaping control characters and cutting it to length.
pub fn quote(text: &str) -> String {
    format!("{:?}", cut(text, QUOTE_CHARS))
}

/// Keeps the first `limit` characters, and adds `...` if there were more.
pub fn cut(text: &str, limit: usize) -> String {
    let mut chars = text.chars();
    let kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept + "..."
    } else {
        kept
    }
}

/// Replaces each control character with a space. The API server drops a warning that has such a character,
/// and a terminal would act on it.
pub fn one_line(text: &str) -> String {
    text.replace(is_control, " ")
}

/// Whether a terminal or a browser would act on the character, by moving or reordering text.
pub fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Joins the first few items and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(LISTED_ITEMS);
    let shown = shown.map(|item| item.to_string()).collect::<Vec<_>>();
    let more = match items.size_hint() {
        (fewest, Some(most)) if fewest == most => most,
        _ => items.count(),
    };
    match more {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The candidate that `name` is most likely a misspelling of. `None` if no candidate is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// No object or field has a longer name.
    const MAX_NAME_LEN: usize = 253;
    if name.len() > MAX_NAME_LEN {
        return None;
    }
    let name = name.to_lowercase();
    let max_distance = (name.len() / 4).clamp(1, 3);
    // This comparator handles 64 characters at a time. A simple one would take a millisecond for each long
    // name.
    let comparator = LazyCell::new(|| osa::BatchComparator::new(name.chars()));
    let args = osa::Args::default().score_cutoff(max_distance);
    let close = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= max_distance)
        .filter_map(|candidate| {
            let distance = comparator.distance_with_args(candidate.to_lowercase().chars(), &args);
            Some((distance?, candidate))
        });
    Some(close.min()?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_short_and_has_no_control_characters() {
        assert_eq!(quote("a\n\"b\"\u{1b}"), r#""a\n\"b\"\u{1b}""#);
        assert_eq!(quote(&"é".repeat(63)), format!("\"{}\"", "é".repeat(63)));
        assert_eq!(quote(&"é".repeat(64)), format!("\"{}...\"", "é".repeat(63)));
    }

    #[test]
    fn a_typo_is_found_anywhere_in_a_long_name() {
        let long = "abcdefghij".repeat(25);
        let misspelt = format!("BA{}x", long.split_at(2).1);
        let far = format!("wxyz{}", long.split_at(4).1);
        assert_eq!(nearest(&misspelt, [&*far, &long, "ab"]), Some(&*long));
        assert_eq!(nearest(&long, [&*far]), None);
    }

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        assert_eq!(list(1..=5), "1, 2, 3, 4, 5");
        assert_eq!(list(1..=8), "1, 2, 3, 4, 5 and 3 more");
    }
}
