//! What a person sees of kept versions, and a disk that is full.

use crate::session::{Session, TRANSCRIBE};

#[test]
fn a_loss_is_listed_restored_from_any_directory_and_dismissed() {
    let transcript = Session::new().run(&format!(
        r#"{TRANSCRIBE}
        mkdir build sub; seq 500 > 'build/my model.pt'
        v mark noon
        v --task night exec -c 'rm -r build'; id=$(last)
        v --task night exec -c 'rm notes' > /dev/null
        v status
        cd sub; v restore 'build/my model.pt' --from $id; cd ..
        v dismiss $id
        v restore build --from $id --to other"#
    ));

    assert_eq!(
        transcript,
        r#"Marked this moment as "noon".
[0]
verisim: kept-version: If this was not meant, the user can run `verisim restore 'build/my model.pt' --from ID`. Something of the user's that git cannot restore has gone.
    build/my model.pt
[0]
Held. Run `verisim review`; or `verisim show ID`, then `verisim approve ID` or `verisim discard ID`.
  ID  TIME  held            1 effect  rm notes
    unsaved-work
      notes
Lost, and kept. Use `verisim restore PATH --from ID`, or let go with `verisim dismiss ID`.
  ID  TIME
    build/my model.pt
Task "night" has taken 2 steps, the last at TIME.
Marks, for `verisim rewind MARK`:
  noon
Kept versions take 1 of 10240 MiB.
[0]
restored, as change ID
  create build/
  create build/my model.pt
[0]
Removed 1 kept version for good.
[0]
verisim: the stored copy of "other/my model.pt" has been pruned or dismissed, or is damaged, so nothing was changed; `verisim doctor` checks the store
[125]
"#
    );
}

/// `$disk` has 4 MB, and a filler that leaves no room for the work.
fn on_a_full_disk(setup: &str, work: &str) -> String {
    Session::new().run_with_mounts(&format!(
        "mkdir ../disk; mount -t tmpfs -o size=4m none ../disk; cd ../disk; disk=$PWD; mkdir -p project/.verisim; cd project
         {setup}
         {work} > /dev/null 2> $HOME/errors; echo $?; ls
         rm $disk/filler; $(grep -oE 'verisim approve [0-9a-f]+' $HOME/errors) > /dev/null; wc -l work"
    ))
}

#[test]
fn work_that_finds_the_workspaces_disk_full_is_held_and_can_be_approved() {
    let setup = "echo 'contracts: {exit_code: test -s work}' > .verisim/goal.yaml; head -c 3500K /dev/zero > $disk/filler";
    for work in [
        "verisim exec -c 'seq 200000 > work'",
        "verisim record sh -c 'seq 200000 > work'",
    ] {
        assert_eq!(on_a_full_disk(setup, work), "125\n200000 work\n", "{work}");
    }
}

#[test]
fn work_that_finds_the_states_disk_full_is_not_lost() {
    // The disk fills up while the command waits at its end.
    let transcript = Session::new().run_with_mounts(
        "mkdir ../disk; mount -t tmpfs -o size=4m none ../disk; export VERISIM_HOME=$(realpath ../disk)/state
         verisim exec -c 'touch first'; mkfifo ../go ../ready
         verisim exec -c 'seq 20000 > work; echo; read' < ../go > ../ready 2> ../errors &
         exec 3> ../go 4< ../ready; read <&4; cat /dev/zero > ../disk/filler 2> /dev/null; echo >&3; wait
         rm ../disk/filler; test -e work || $(grep -oE 'verisim approve [0-9a-f]+' ../errors) > /dev/null
         wc -l work || cat ../errors",
    );

    assert_eq!(transcript, "20000 work\n");
}

#[test]
fn a_change_too_large_to_be_listed_again_on_a_full_disk_is_held() {
    // The state has room to begin the commit, and the workspace none to finish it.
    let transcript = Session::new().run_with_mounts(
        "mkdir ../disk ../small; mount -t tmpfs -o size=9m none ../disk; export VERISIM_HOME=$(realpath ../disk)/state
         mount -t tmpfs -o nr_inodes=99 none ../small; cd ../small; verisim exec -c 'touch first'
         cat /dev/zero > ../disk/filler 2> /dev/null; truncate -s -1800K ../disk/filler
         verisim exec -c 'touch $(seq -f %0200g 900)' 2> /dev/null; ls
         rm ../disk/filler; mount -o remount,nr_inodes=9999 -t tmpfs --options-mode ignore none .
         verisim approve $(verisim status | grep -oE '[0-9a-f]{8}' | head -1) > /dev/null; ls | wc -l",
    );

    assert_eq!(transcript, "first\n901\n");
}
