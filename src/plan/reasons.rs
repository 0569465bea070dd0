//! Why a file loads, or does not.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadReason {
    New,
    Changed,
    Appended,
    Unfinished,
    Reload,
    EveryRun,
    Rebuild,
    Recounted,
    FollowsLateFile,
    NewVersion,
    AtFreedName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SkipReason {
    Loaded,
    Touched,
    ChangeIgnored,
    Duplicate,
    Empty,
    BeforeStart,
    TooYoung,
    NoDate,
    PastLookback,
    NotLatest,
    OtherShard,
    RebuildWaits,
    Unreadable,
    NoMarker,
    BeingWritten,
    HeldBack,
    Moved,
    Superseded,
    InDoubt,
    Manifest,
}

impl LoadReason {
    pub fn text(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Appended => "rows were appended",
            Self::Unfinished => "partly loaded",
            Self::Reload => "reload asks for it",
            Self::EveryRun => "sync is full",
            Self::FollowsLateFile => "follows a late file",
            Self::Recounted => "its rows are counted otherwise now",
            Self::NewVersion => "a newer version of a loaded file",
            Self::AtFreedName => "new, under the name of an archived file",
            Self::Rebuild => "the table is rebuilt",
        }
    }
}

impl SkipReason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Loaded => "already loaded",
            Self::Touched => "touched, but the same content",
            Self::ChangeIgnored => "changed, but on_change is ignore",
            Self::Duplicate => "same bytes as another file",
            Self::Empty => "no bytes",
            Self::BeforeStart => "before start_date",
            Self::TooYoung => "younger than min_age_seconds",
            Self::NoDate => "no date",
            Self::PastLookback => "older than lookback_days",
            Self::NotLatest => "not the latest",
            Self::OtherShard => "in another shard",
            Self::RebuildWaits => "the rebuild waits for another file",
            Self::NoMarker => "waits for its ready_marker",
            Self::BeingWritten => "still being written",
            Self::HeldBack => "held back behind a failed file",
            Self::Moved => "moved, with the same content",
            Self::Superseded => "an older version of another file",
            Self::Manifest => "a manifest or read-me",
            Self::InDoubt => "in doubt",
            Self::Unreadable => "unreadable",
        }
    }

    /// Whether the file is passed over only for now.
    pub fn is_for_now(self) -> bool {
        matches!(
            self,
            Self::TooYoung | Self::NoMarker | Self::BeingWritten | Self::Unreadable | Self::HeldBack | Self::InDoubt
        )
    }

    /// Whether the file is still one of those that the table is made of.
    pub fn keeps_it_in_table(self) -> bool {
        matches!(
            self,
            Self::Loaded | Self::Touched | Self::ChangeIgnored | Self::Duplicate | Self::Moved | Self::Superseded
        )
    }
}
