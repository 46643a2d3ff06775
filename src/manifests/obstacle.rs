//! Why `check --fix` can't make an edit.

/// Why a fix can't be made for the user.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the input isn't a file")]
    NoFile,
    #[error("the file is behind a link that leaves the given paths")]
    Outside,
    #[error("the file is inside .git")]
    InGitFolder,
    #[error("the file or its folder is read-only")]
    ReadOnly,
    #[error("the file is a hard link, so it is also used under another name")]
    HardLink,
    #[error("this is rendered from another file")]
    Rendered,
    #[error("the object's namespace isn't known; pass -n")]
    Namespace,
    #[error("kustomize may put the object in another namespace")]
    Moved,
    #[error("a kustomization may patch the field, or depend on it")]
    Patched,
    #[error(
        "an overlay in another folder may change the value; run this from the folder that holds the overlays"
    )]
    UnseenOverlays,
    #[error("a value is a placeholder")]
    Placeholder,
    #[error("the field is shared through a YAML anchor or alias")]
    Shared,
    #[error("a comment would be lost")]
    Comment,
    #[error("the value doesn't suit the new field")]
    Mistyped,
    #[error("the YAML is laid out in a way that can't be edited safely")]
    Layout,
}
