//! Tests that edits change a file's text as intended, and change nothing else.

use std::{fmt::Write, fs};

use serde_json::json;
use testbed::process::Folder;

use super::*;
use crate::{k8s::path::Path, manifests::read};

fn edited(text: &str, edits: &[Edit]) -> Result<String, Obstacle> {
    let folder = Folder::default();
    let file = folder.write("a.yaml", text);
    let input = read(&[file.clone().into()], "a").unwrap();
    let splices = plan(&[(&input[0], edits)]).remove(0).splices?;
    let mut drafts = Drafts::default();
    drafts
        .edit(&input, splices.iter().map(|splice| (&input[0], splice)))
        .unwrap();
    drafts.save().unwrap();
    Ok(fs::read_to_string(file).unwrap())
}

fn set(path: &str, value: impl Into<Value>) -> Edit {
    Edit::Set(path.into(), value.into())
}

fn remove(path: &str) -> Edit {
    Edit::Remove(path.into())
}

#[test]
fn an_edit_keeps_the_style_around_it() {
    let moved = || vec![remove("w.r"), set("r", 3)];
    for (before, edits, after) in [
        ("a: 'x'  # c\n", vec![set("a", "it's")], "a: 'it''s'  # c\n"),
        ("a: \"x\"  # c\n", vec![set("a", "z")], "a: \"z\"  # c\n"),
        ("a: 10\n", vec![set("a", "10Gi")], "a: 10Gi\n"),
        ("a: 0.7\n", vec![set("a", "0.7")], "a: \"0.7\"\n"),
        ("a: 1\r\n", vec![set("b", 2)], "a: 1\r\nb: 2\r\n"),
        ("a: 1 # c", vec![set("b", true)], "a: 1 # c\nb: true"),
        (
            "a:\r\n    b: 1\r\n",
            vec![set("a.c.d", 1)],
            "a:\r\n    b: 1\r\n    c:\r\n        d: 1\r\n",
        ),
        (
            "a: |\n  text\n\n# c\n",
            vec![set("b", 1)],
            "a: |\n  text\nb: 1\n\n# c\n",
        ),
        (
            "l:\n- a: 1\n- a: 2\n",
            vec![set("l[0].b", 1)],
            "l:\n- a: 1\n  b: 1\n- a: 2\n",
        ),
        (
            "a: # c\nb: 1\n",
            vec![set("a.b", 1)],
            "a: {b: 1} # c\nb: 1\n",
        ),
        (
            "a: { b: 1, }\n",
            vec![set("a.c", "d")],
            "a: { b: 1, c: d, }\n",
        ),
        (
            "{\n\t\"a\": 1\n}",
            vec![set("b.c", "d")],
            "{\n\t\"a\": 1,\n\t\"b\": {\"c\": \"d\"}\n}",
        ),
        (
            "'a': &x [1]\nb: *x\n",
            vec![Edit::Rename("a".into(), "c".into())],
            "'c': &x [1]\nb: *x\n",
        ),
        ("a: {b: 1, c: 2}\n", vec![remove("a.b")], "a: {c: 2}\n"),
        ("a: {b: 1, c: 2}\n", vec![remove("a.c")], "a: {b: 1}\n"),
        ("a: 1\nb: 2", vec![remove("b")], "a: 1"),
        ("a: 1  # c\nb: 2\n", vec![remove("a")], "# c\nb: 2\n"),
        (
            "l:\n- a: 1\n  b: 2\n",
            vec![remove("l[0].a")],
            "l:\n- b: 2\n",
        ),
        ("l:\n- a: 1\n- b\n", vec![remove("l[0]")], "l:\n- b\n"),
        (
            "a: 1\n# W.\nw:\n  r: 3 # c\n",
            moved(),
            "a: 1\nr: 3 # c\n# W.\nw: {}\n",
        ),
        ("w:\n  a: 1\n  r: 3\n", moved(), "r: 3\nw:\n  a: 1\n"),
        ("w: {r: 3}\nr: 1\n", moved(), "w: {}\nr: 3\n"),
        (
            "w:\n  r: 3 # c\n  a: 1\nr: 1\n",
            moved(),
            "w:\n  # c\n  a: 1\nr: 3\n",
        ),
        (
            "w:\n  a: 1\nb: 1\n",
            vec![remove("w.a"), set("w.c", 1)],
            "w:\n  c: 1\nb: 1\n",
        ),
    ] {
        assert_eq!(edited(before, &edits).as_deref(), Ok(after));
    }
}

#[test]
fn no_file_is_replaced_unless_all_can_be() {
    let folder = Folder::default();
    let files = ["a.yaml", "b.yaml"].map(|name| folder.write(name, "a: 1\n").into());
    let (input, edits) = (read(&files, "a").unwrap(), [set("a", 2)]);
    let planned = plan(&[(&input[0], &edits), (&input[1], &edits)]);
    let splices = (input.iter().zip(&planned))
        .map(|(manifest, fix)| (manifest, &fix.splices.as_ref().unwrap()[0]));
    let mut drafts = Drafts::default();
    drafts.edit(&input, splices).unwrap();
    folder.write("b.yaml", "a: 3\n");
    let error = drafts.save().unwrap_err().to_string();
    assert!(
        error.contains("b.yaml") && error.ends_with("No file was changed"),
        "{error}"
    );
    assert_eq!(fs::read_to_string(&files[0]).unwrap(), "a: 1\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn an_unsafe_edit_is_refused_with_the_reason() {
    for (text, edit, obstacle) in [
        ("a: &x {b: 1}\nc: *x\n", set("a.b", 2), Obstacle::Shared),
        ("a: &x {b: 1}\nc: *x\n", set("c.b", 2), Obstacle::Shared),
        (
            "a: &x {b: 1}\nc: {<<: *x}\n",
            remove("c.b"),
            Obstacle::Shared,
        ),
        ("a: [1, # c\n  2]\nb: 1\n", remove("a"), Obstacle::Comment),
        ("a: |\n  text\n", set("a", "b"), Obstacle::Layout),
        // Removing the second `a` would bring back the first.
        ("a: 1\nb: 1\na: 2\n", remove("a"), Obstacle::Layout),
        (
            "# Source: a/templates/b.yaml\na: 1\n",
            set("a", 2),
            Obstacle::Rendered,
        ),
    ] {
        assert_eq!(edited(text, &[edit]), Err(obstacle), "{text}");
    }
}

/// Writes random maps in random styles, and notes where their values are.
struct YamlGenerator {
    random: fastrand::Rng,
    text: String,
    paths: Vec<(Path, bool)>,
}

impl YamlGenerator {
    fn value(&mut self, path: &Path, indent: Option<usize>) {
        let is_map = path.segments().len() < 3 && self.random.bool();
        self.paths.push((path.clone(), is_map));
        let scalars = [
            "1",
            "text",
            "'é ü'",
            "\"a: b\"",
            "[1, {a: b}]",
            "{}",
            "true",
        ];
        match indent.filter(|_| self.random.bool()) {
            Some(indent) if is_map => {
                self.end_line();
                let indent = indent + self.random.usize(1..5);
                return self.block(path, indent);
            }
            _ if is_map => {
                for i in 0..self.random.usize(1..4) {
                    write!(self.text, "{}k{i}:", if i == 0 { " {" } else { ", " }).unwrap();
                    self.value(&path.clone().child(&format!("k{i}")), None);
                }
                self.text += "}";
            }
            _ => write!(self.text, " {}", self.random.choice(scalars).unwrap()).unwrap(),
        }
        if indent.is_some() {
            self.end_line();
        }
    }

    fn block(&mut self, path: &Path, indent: usize) {
        for i in 0..self.random.usize(1..4) {
            write!(self.text, "{:indent$}k{i}:", "").unwrap();
            self.value(&path.clone().child(&format!("k{i}")), Some(indent));
        }
    }

    fn end_line(&mut self) {
        self.text += self
            .random
            .choice(["\n", "\n", "\n", "  # c\n", "\n\n", "\n# c\n"])
            .unwrap();
    }
}

#[test]
fn any_edit_of_any_layout_gives_the_object_with_exactly_that_edit() {
    for seed in 0..300 {
        let mut generator = YamlGenerator {
            random: fastrand::Rng::with_seed(seed),
            text: String::new(),
            paths: Vec::new(),
        };
        generator.block(&Path::default(), 0);
        let YamlGenerator {
            mut random,
            text,
            paths,
        } = generator;
        let text =
            [text.replace('\n', "\r\n"), text.trim_end().into(), text][random.usize(..3)].clone();
        let (path, is_map) = random.choice(paths).unwrap();
        let value = random
            .choice([json!(7), json!("no"), json!("a b"), json!(["a"])])
            .unwrap();
        let edits = match random.u8(..5) {
            0 if is_map => vec![Edit::Set(path.then("new.inner"), value)],
            0 | 1 => vec![Edit::Set(path, value)],
            2 => vec![Edit::Rename(path, "new".into())],
            3 => vec![Edit::Remove(path)],
            _ => vec![
                Edit::Remove(path.clone()),
                Edit::Set(path.parent().parent().then("new"), value),
            ],
        };
        let mut expected = testbed::objects::yaml(&text).remove(0);
        assert!(edits.iter().all(|edit| meaning::apply(edit, &mut expected)));
        match edited(&text, &edits) {
            Ok(after) => {
                assert_eq!(testbed::objects::yaml(&after), [expected], "{seed}");
                assert_eq!(
                    after.matches('#').count(),
                    text.matches('#').count(),
                    "{seed}: {after}"
                );
                if text.contains('\r') {
                    assert_eq!(
                        after.matches("\r\n").count(),
                        after.matches('\n').count(),
                        "{seed}"
                    );
                }
            }
            // An edit is also refused if it would leave the object with no fields.
            Err(obstacle) => assert!(
                obstacle == Obstacle::Comment || expected == json!({}),
                "{seed}: {obstacle} {edits:?}\n{text}"
            ),
        }
    }
}
