//! Adds a runtime's labels and annotations to a pod.

use std::{borrow::Cow, cell::OnceCell, collections::HashSet};

use super::{
    PatchTarget, Plan, PodRole,
    applied::{self, Applied},
    profiles,
};
use crate::{
    admission::{patch::Parent, workload::FullPodSpec},
    fluid::{
        Kind,
        loader::{Layer, Loader},
        names::{is_chart_key, is_owned_key},
        pod_settings::{MetadataEntry, PodSettings},
    },
    k8s::{
        injectors,
        pod_metadata::{InvalidEntry, MAX_ANNOTATION_BYTES, Section, SecurityProfile},
    },
    text::quote,
};

/// Says whether a key is to be left as it is.
pub type SkipKey<'a> = &'a (dyn Fn(Section, &str) -> bool + Sync);

/// For a new cache pod. The spec's values replace the pod's, and the keys that are added are recorded in
/// the `applied` annotation.
pub fn overwrite(plan: &mut Plan, target: &PatchTarget<'_>, settings: &PodSettings<'_>) {
    let mut writer = Writer::new(plan, target);
    for section in Section::ALL {
        for entry in writer.plan.limit(section.into(), settings.entries(section)) {
            writer.overwrite(section, entry);
        }
    }
    writer.record();
}

/// For a running cache pod. As [`overwrite`], but it also removes the recorded keys that the spec no longer
/// has.
pub fn refresh(
    plan: &mut Plan,
    target: &PatchTarget<'_>,
    settings: &PodSettings<'_>,
    skip_key: SkipKey<'_>,
) {
    let mut writer = Writer::new(plan, target);
    for section in Section::ALL {
        // A running pod's security profiles can't be changed.
        let is_mutable = |key: &str| SecurityProfile::of(key).is_none() && !skip_key(section, key);
        // If a typo hides the Namespace's defaults, the pods keep them until it is corrected.
        let recorded = writer.applied.keys(section).clone().into_iter();
        for key in recorded.filter(|_| settings.unreadable_defaults().is_none()) {
            if settings.get(section, &key).is_none() && !is_owned_key(&key) && is_mutable(&key) {
                writer.withdraw(section, key);
            }
        }
        let entries = writer.plan.limit(section.into(), settings.entries(section));
        for entry in entries.into_iter().filter(|entry| is_mutable(entry.key)) {
            writer.overwrite(section, entry);
        }
    }
    writer.record();
}

/// For a data operation's pod. It only adds keys, so the values from the operation and from Fluid's chart
/// win.
pub fn fill_in(
    plan: &mut Plan,
    target: &PatchTarget<'_>,
    settings: &PodSettings<'_>,
    loader: &Loader,
) {
    let mut writer = Writer::new(plan, target);
    writer.loader = Some(loader);
    let pod_annotation = |key: &str| target.metadata.get(Section::Annotations, key);
    let annotation =
        |key: &str| pod_annotation(key).or_else(|| settings.get(Section::Annotations, key));
    let pod = target.role.name();
    let kind = match target.role {
        PodRole::Processor => Kind::DataProcess,
        PodRole::Migrator => Kind::DataMigrate,
        _ => Kind::DataLoad,
    };
    for section in Section::ALL {
        let entries = writer.plan.limit(section.into(), settings.entries(section));
        for entry @ MetadataEntry { key, value, .. } in entries {
            // An annotation of the same key counts as present too. Istio's label beats its annotation, so
            // adding the label would undo Fluid's opt-out.
            match target
                .metadata
                .get(section, key)
                .or_else(|| pod_annotation(key))
            {
                Some(present)
                    if present != value && is_chart_key(section, key) && !is_owned_key(key) =>
                {
                    writer.skip(section, entry, &format!("Fluid sets that key on a {pod}; to change it, use the {kind}'s podMetadata"));
                }
                Some(present) if present == value || !is_owned_key(key) => {}
                None if injectors::blocks_job(key, value, annotation) => {
                    writer.skip(section, entry, &format!("its sidecar would keep a {pod} from finishing; to opt in, set it in the {kind}'s podMetadata"));
                }
                // If the key is one that Fluid or Kubernetes owns, `write` skips it with a warning.
                _ => {
                    writer.write(section, entry);
                }
            }
        }
    }
}

struct Writer<'a> {
    plan: &'a mut Plan,
    target: &'a PatchTarget<'a>,
    loader: Option<&'a Loader>,
    labels: Parent,
    annotations: Parent,
    annotation_bytes: usize,
    applied: Applied,
    /// Whether the `applied` annotation has to be written again.
    has_changed: bool,
    contents: OnceCell<Option<Cow<'a, FullPodSpec>>>,
    forbidden_labels: OnceCell<HashSet<String>>,
}

impl<'a> Writer<'a> {
    fn new(plan: &'a mut Plan, target: &'a PatchTarget<'a>) -> Self {
        let metadata = target.metadata;
        let path = target.metadata_path();
        let [labels, annotations] = Section::ALL
            .map(|section| path.child(section.name(), metadata.entries(section).is_some()));
        let present = metadata.entries(Section::Annotations).into_iter().flatten();
        let bytes: usize = present.map(|(key, value)| key.len() + value.len()).sum();
        Self {
            plan,
            target,
            loader: None,
            labels,
            annotations,
            annotation_bytes: bytes + applied::OVERHEAD,
            applied: Applied::read(metadata.get(Section::Annotations, applied::KEY)),
            has_changed: false,
            contents: OnceCell::new(),
            forbidden_labels: OnceCell::new(),
        }
    }

    fn overwrite(&mut self, section: Section, entry: MetadataEntry<'_>) {
        let present = self.target.metadata.get(section, entry.key);
        if present == Some(entry.value) {
            return;
        }
        let is_set_by_chart = present.is_some()
            && is_chart_key(section, entry.key)
            && !self.target.is_of_cache_runtime()
            && !self.applied.keys(section).contains(entry.key);
        if is_set_by_chart {
            self.skip(
                section,
                entry,
                "Fluid sets that key on this pod; use another",
            );
        }
        // Record only a key that the pod didn't have. Any other key came from its template, and must never
        // be removed.
        else if self.write(section, entry) && present.is_none() {
            self.has_changed |= self.applied.keys(section).insert(entry.key.into());
        }
    }

    /// Sets the entry, or warns and returns false.
    fn write(
        &mut self,
        section: Section,
        entry @ MetadataEntry { key, value, layer }: MetadataEntry<'_>,
    ) -> bool {
        let refusal = if is_owned_key(key) {
            Some("Fluid or Kubernetes owns that key; use another".to_owned())
        } else {
            let checked = self.check_and_reserve(section, key, value);
            checked
                .err()
                .map(|fix| format!("Kubernetes would reject it; {fix}"))
        };
        if let Some(reason) = refusal {
            self.skip(section, entry, &reason);
            return false;
        }
        let parent = match section {
            Section::Labels => &mut self.labels,
            Section::Annotations => &mut self.annotations,
        };
        self.plan.patch.set(parent, key, value);
        self.plan.note(section.into(), key, layer);
        true
    }

    fn skip(&mut self, section: Section, entry: MetadataEntry<'_>, reason: &str) {
        let (section, key) = (section.name(), quote(entry.key));
        let origin = match entry.layer {
            Layer::Namespace => "the Namespace's ",
            _ => "podMetadata.",
        };
        self.plan
            .warn(format!("{origin}{section}[{key}] skipped: {reason}"));
    }

    /// Checks that Kubernetes would accept the entry on this pod, and counts it towards the size limit of
    /// annotations.
    fn check_and_reserve(
        &mut self,
        section: Section,
        key: &str,
        value: &str,
    ) -> Result<(), InvalidEntry> {
        section.check(key, value)?;
        // Any key, even a label's, takes room in the `applied` annotation.
        let mut bytes = self.annotation_bytes + key.len() + r#""","#.len();
        if section == Section::Annotations {
            self.check_profile(key, value)?;
            let replaced = self.target.metadata.get(section, key);
            bytes += key.len() + value.len();
            bytes -= replaced.map_or(0, |old| key.len() + old.len());
        } else {
            let forbidden = (self.forbidden_labels).get_or_init(|| self.target.forbidden_labels());
            if forbidden.contains(key) {
                return Err(InvalidEntry::SelectorConflict);
            }
        }
        if bytes > MAX_ANNOTATION_BYTES {
            return Err(InvalidEntry::Size);
        }
        self.annotation_bytes = bytes;
        Ok(())
    }

    fn check_profile(&self, key: &str, value: &str) -> Result<(), InvalidEntry> {
        let Some(profile) = SecurityProfile::of(key) else {
            return Ok(());
        };
        let pod = self.contents.get_or_init(|| self.target.contents().ok());
        let pod = pod.as_ref().ok_or(InvalidEntry::ProfileConflict)?;
        profiles::check(profile, value, pod, self.loader)
    }

    fn withdraw(&mut self, section: Section, key: String) {
        self.applied.keys(section).remove(&key);
        if self.target.metadata.get(section, &key).is_some() {
            let parent = self.target.metadata_path().child(section.name(), true);
            self.plan.patch.remove(&parent, &key);
            self.plan.withdrawn.push((section.into(), key));
            self.has_changed = true;
        }
    }

    /// Updates the `applied` annotation.
    fn record(mut self) {
        if !self.has_changed {
            return;
        }
        let patch = &mut self.plan.patch;
        match self.applied.write() {
            Some(record) => patch.set(&mut self.annotations, applied::KEY, &record),
            None => patch.remove(&self.annotations, applied::KEY),
        }
    }
}
