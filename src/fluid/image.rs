//! An image that Fluid takes in two fields, `image` and `imageTag`.

use super::{Edit, Problem};

/// The name and the tag of an image that has both. One that ends in `@sha256` is a way to give a
/// digest as the tag, and has none.
pub fn split(image: &str) -> Option<(&str, &str)> {
    image
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/') && !tag.ends_with("@sha256"))
}

/// Gives the problem the fix of moving the tag, unless `imageTag` has another.
pub fn with_tag_moved(problem: Problem, image: &str, image_tag: &str) -> Problem {
    let fits = |(name, tag): &(&str, &str)| {
        !name.contains('@') && !tag.is_empty() && ["", tag].contains(&image_tag)
    };
    let Some((name, tag)) = split(image).filter(fits) else {
        return problem;
    };
    let field = |name| problem.path.parent().then(name);
    let mut edits = vec![Edit::Set(field("image"), name.into())];
    edits.extend(
        image_tag
            .is_empty()
            .then(|| Edit::Set(field("imageTag"), tag.into())),
    );
    problem.fixed_by(edits)
}
