//! As `kubectl fluid-admission`.

use serde_json::json;
use testbed::process::Folder;

use super::{Team, admin_of};
use crate::support::{Ran, assert_has, binary, or_skip};

#[test]
fn kubectl_runs_it_with_flags_in_any_position() {
    let (team, folder) = (or_skip!(Team::new("plugin")), Folder::default());
    team.alluxio("Bound");
    admin_of(team.cluster, "plugin", &json!(["*"]));
    std::os::unix::fs::symlink(binary(), folder.join("kubectl-fluid_admission")).unwrap();
    let path = format!(
        "{}:{}",
        folder.path().display(),
        std::env::var("PATH").unwrap()
    );
    let kubectl = |line: &str| {
        let mut kubectl = team.cluster.tool("kubectl");
        Ran::of(
            kubectl
                .env("PATH", &path)
                .arg("fluid-admission")
                .args(line.split(' ')),
            b"",
        )
    };
    for line in [
        "-n plugin explain cache",
        "--context test explain dataset -nplugin cache",
        "explain cache --namespace=plugin",
    ] {
        assert_has(&kubectl(line).stdout, "Dataset plugin/cache is healthy.");
    }
    let tenant = kubectl("--as system:serviceaccount:plugin:default -n plugin explain cache");
    assert_has(&tenant.stdout, "you aren't allowed to read deployments");
    let stranger = kubectl("explain cache -n plugin --as=nobody");
    assert_eq!(stranger.code, 2);
    assert_has(&stranger.stderr, "nobody");
    assert_has(
        &kubectl("--as nobody --as-group system:masters audit -n plugin").stdout,
        "Audited ",
    );
    assert_has(
        &kubectl("explain --help").stdout,
        "Usage: kubectl fluid-admission explain",
    );
}
