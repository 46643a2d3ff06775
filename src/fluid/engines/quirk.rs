//! What only some engines do. The rules say what comes of each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    // Its controller panics without these.
    NeedsMount,
    NeedsMountIfFuseOnly,
    NeedsFirstQuota,
    NeedsOneQuotaInMemory,
    NeedsQuotaListForPaths,
    NeedsRequestsWithLimits,

    // Cache levels.
    /// Otherwise it uses just one.
    UsesEveryLevel,
    UsesFastestLevel,
    NeedsMemoryLevel,
    NeedsLevelPath,
    /// A level without a path goes to the node's root disk.
    DefaultsLevelPath,
    /// Its paths are joined with ':', where others use ','.
    JoinsPathsWithColon,
    /// Whatever `volumeType` says.
    LevelsAreHostPaths,
    MisreadsMebibytes,
    /// The first level's quota and `low` become mount options.
    LevelBecomesOptions,

    // Mounts.
    /// Each mount has a place in the engine's own tree, to which a DataLoad's paths refer.
    MountsFormTree,
    /// It keeps `/` for itself when there are several mounts.
    KeepsRoot,
    /// Of two `local://` mounts with one name, the later replaces the earlier.
    LocalMountsByName,
    /// Each mount needs its own name and path.
    MountsMustDiffer,
    IgnoresNativeMountFields,
    IgnoresMountOptions,
    /// A reference to its Dataset hangs the Thin controller.
    CannotBeReferredTo,

    // Pods.
    NeedsMasterForWorkers,
    RunsOneOrThreeMasters,
    /// It runs none, though it has the fields.
    HasNoWorkers,
    /// A worker gets a volume once for each mount of it, as every other part does on every version.
    WorkerRepeatsVolumes,
    MasterGetsWorkerVolumes,
    /// A missing limit becomes 0 once any is set.
    FillsInLimits,
    /// Otherwise its pods get only those of the part's table.
    PassesEveryResource,
    /// The Dataset's `tolerationSeconds` reach its pods.
    KeepsTolerationSeconds,
    /// A node label's key is made of its namespace and name.
    LabelsNodesWithName,
    /// A pod label's value is made of its namespace and name.
    LabelsWorkersWithName,

    // Operations and edits.
    NeedsWorkerForOperations,
    IgnoresLoadOptions,
    LoadNeedsTargetForMounts,
    /// It finds an edit of its options by comparing the text after the first `-o` of a command.
    ComparesMountCommand,
}
