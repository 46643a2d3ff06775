//! Reads the paths of a command line into manifests, and passes over the files that aren't any.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Error, Manifest, Placement,
    files::{self, Filter, GivenPaths, Listing, real_path},
    kustomize::{self, Kustomizations, is_kustomization},
    parsed::ParsedObjects,
    scan::AliasAllowance,
    source::SourceFile,
    unchecked::{self, Unchecked},
    unpack::unpack,
};

/// Reads the files of one run, which share the limits on how far aliases expand and on what is kept parsed.
pub struct Reader {
    placement: Placement,
    allowance: AliasAllowance,
    parsed: Arc<ParsedObjects>,
}

/// Manifests that are checked together. A blank manifest has no object, and only marks a place in a file.
#[derive(Clone, Default)]
pub struct Input {
    pub manifests: Vec<Manifest>,
    /// A blank manifest for each given path that was empty.
    pub empty: Vec<Manifest>,
    /// Each file that was passed over although it may concern Fluid, as a blank manifest at the line that shows that.
    pub unchecked: Vec<(Manifest, Unchecked)>,
    /// How many files were passed over, including those.
    pub passed_over: usize,
}

/// Each kustomization's build, by the index of the given path and the folder within that.
pub type Builds = BTreeMap<(usize, PathBuf), Input>;

impl Input {
    /// Returns whether there were any.
    fn extend(&mut self, manifests: Vec<Manifest>) -> bool {
        let has_any = !manifests.is_empty();
        self.manifests.extend(manifests);
        has_any
    }
}

impl Reader {
    pub fn new(namespace: Option<&str>) -> Self {
        Self {
            placement: namespace.map_or(Placement::Assumed, |name| Placement::Given(name.into())),
            allowance: AliasAllowance::default(),
            parsed: Arc::default(),
        }
    }

    pub fn read(&mut self, paths: &[PathBuf], filter: &Filter) -> Result<Input, Error> {
        let listings = filter.list(paths)?;
        let kustomizations = Kustomizations::around(listings.iter().flat_map(Listing::files));
        self.read_listed(&listings, &kustomizations, HashSet::new())
    }

    /// Builds each outermost kustomization among the paths. Also returns the files that no build uses.
    pub fn render(&mut self, paths: &[PathBuf], filter: &Filter) -> Result<(Input, Builds), Error> {
        let listings = filter.list(paths)?;
        let files = || listings.iter().flat_map(Listing::files);
        let kustomizations = Kustomizations::around(files());
        let mut outermost = kustomizations.outermost(files());
        let rendered = kustomizations.used_by(outermost.iter());
        let mut builds = BTreeMap::new();
        for (index, listing) in listings.iter().enumerate() {
            for file in listing.files().filter(|file| is_kustomization(file)) {
                if outermost.remove(&real_path(files::folder_of(file))) {
                    let place = file.strip_prefix(&listing.path).unwrap_or(file);
                    builds.insert((index, files::folder_of(place).into()), self.build(file)?);
                }
            }
        }
        let rest = self.read_listed(&listings, &kustomizations, rendered)?;
        Ok((rest, builds))
    }

    fn adopt(&self, mut source: SourceFile) -> Arc<SourceFile> {
        source.parsed = Arc::clone(&self.parsed);
        Arc::new(source)
    }

    fn build(&mut self, kustomization: &Path) -> Result<Input, Error> {
        let source = self.adopt(kustomize::build(kustomization, self.placement.clone())?);
        let manifests = unpack(&source, &mut self.allowance)?;
        Ok(Input {
            empty: Vec::from_iter(manifests.is_empty().then(|| Manifest::blank(source))),
            manifests,
            ..Input::default()
        })
    }

    /// `seen` has the real paths of the files to leave out. A file that several paths or links lead to is
    /// read once.
    fn read_listed(
        &mut self,
        listings: &[Listing],
        kustomizations: &Kustomizations,
        mut seen: HashSet<PathBuf>,
    ) -> Result<Input, Error> {
        let given = GivenPaths::of(listings);
        let mut input = Input::default();
        for listing @ Listing { path, .. } in listings {
            input.passed_over += listing.passed_over + listing.unreadable.len();
            for unreadable in &listing.unreadable {
                let blank = Manifest::blank(SourceFile::empty(unreadable).into());
                input.unchecked.push((blank, Unchecked::Unreadable));
            }
            // A repository may well have no manifests. It isn't the output of a render that failed.
            let mut has_content = listing.passed_over > 0 || files::is_repository(path);
            for file in listing.files() {
                let real_path = real_path(file);
                if !seen.insert(real_path.clone()) {
                    has_content = true;
                    continue;
                }
                let placement = kustomizations.placement(&real_path, &self.placement);
                let source = SourceFile::read(file, placement, given.target(file, &real_path))?;
                let unchecked = (kustomizations.that_patches_with(&real_path))
                    .map(|folder| Unchecked::Patch(folder.into()))
                    .or_else(|| unchecked::chart_of(file).map(Unchecked::Chart));
                let is_used = self.add(self.adopt(source), unchecked, &mut input)?;
                // An overlay's folder may hold only its kustomization, because its objects are elsewhere.
                has_content |= is_used && (file == path || !is_kustomization(file));
            }
            if !has_content {
                let source = SourceFile::empty(path);
                input.empty.push(Manifest::blank(source.into()));
            }
        }
        Ok(input)
    }

    /// Adds the file's objects, or passes over it. `unchecked` is what its place says of it. Returns false if
    /// the file is empty.
    fn add(
        &mut self,
        source: Arc<SourceFile>,
        unchecked: Option<Unchecked>,
        input: &mut Input,
    ) -> Result<bool, Error> {
        // A pipe is one render, so every part of it must be valid.
        if source.is_stream() {
            return Ok(input.extend(unpack(&source, &mut self.allowance)?));
        }
        let is_ytt = || unchecked::is_ytt(&source.text).then_some(Unchecked::Template);
        let reason = match unchecked.or_else(is_ytt) {
            Some(unchecked) => Ok(unchecked),
            None => match unpack(&source, &mut self.allowance) {
                Ok(manifests) if manifests.is_empty() && unchecked::is_list(&source.text) => {
                    Ok(Unchecked::List)
                }
                Ok(manifests) => return Ok(input.extend(manifests)),
                Err(error) if unchecked::is_template(&source, &error) => Ok(Unchecked::Template),
                Err(error) => Err(error),
            },
        };
        if let Some(offset) = unchecked::mention_of_fluid(&source.text) {
            let mention = Manifest::blank(source).at(offset..offset);
            input.unchecked.push((mention, reason?));
        }
        input.passed_over += 1;
        Ok(true)
    }
}
