//! Machines that are laid out differently, or that lack something.

use crate::session::Session;

#[test]
fn a_mount_below_the_workspace_is_refused_by_name() {
    let printed = Session::new().run_with_mounts(
        "mkdir disk; mount -t tmpfs t disk; verisim exec -c 'touch a'; echo $?; ls",
    );
    assert!(
        printed.contains("\"/project/disk\" is mounted inside")
            && printed.ends_with("125\ndisk\nnotes\n"),
        "{printed}"
    );
}

#[test]
fn a_mount_below_home_or_the_temporary_directory_stops_nothing() {
    let script = r#"mkdir -p ~/.cache/disk ~/letters; mount -t tmpfs t ~/.cache/disk; echo mounted > ~/.cache/disk/a; seq 9 > ~/letters/a
        mkdir -m 1777 ../tmp ../tmp/disk; mount -t tmpfs t ../tmp/disk; export TMPDIR=$(realpath ../tmp)
        run() { verisim --task t exec -c "$1" 2>&1 | head -n 1; }
        run 'cat ~/.cache/disk/a; mkdir ~/.cache/tool; export T=$(mktemp -d); echo kept > $T/a; touch made'
        run 'cat $T/a; rm -r $T || touch failed'; run 'rm ~/letters/a'; ls . ~/.cache"#;
    let printed = Session::new().run_with_mounts(script);
    assert!(
        printed.starts_with("mounted\nkept\nverisim: held"),
        "{printed}"
    );
    assert!(
        printed.ends_with(".:\nmade\nnotes\n\n/home/.cache:\ndisk\ntool\n"),
        "{printed}"
    );
}

#[test]
fn doctor_passes_while_directories_beside_a_mount_come_and_go() {
    let script = r#"mkdir -m 1777 ../tmp ../tmp/disk; mount -t tmpfs t ../tmp/disk; export TMPDIR=$(realpath ../tmp)
        until test -e ../done || ((SECONDS > 60)); do mkdir ../tmp/d{1..4}.$((++n)); sleep 0.005; rmdir ../tmp/d?.*; done &
        for _ in {1..30}; do verisim doctor | grep -o 'FAILED.*\|all work'; done | uniq; touch ../done; wait"#;
    assert_eq!(Session::new().run_with_mounts(script), "all work\n");
}

#[test]
fn state_and_workspace_may_lie_on_an_overlay_as_in_a_container() {
    let script = r#"cd ..; mkdir -p disk box image/app/src; seq 3 > image/app/src/a; mount -t tmpfs t disk; mkdir disk/{upper,work}
        mount -t overlay o -o userxattr,lowerdir=image,upperdir=disk/upper,workdir=disk/work box
        export VERISIM_HOME=$PWD/box/state; cd box/app; verisim doctor | grep -o 'in memory\|FAILED.*'
        verisim --task t exec -c 'mv src lib; (sleep 0.2; echo late > b) &'; verisim --task t exec -c 'until test -s b; do sleep 0.05; done'
        cat lib/a b; verisim undo > /dev/null; verisim undo > /dev/null; ls -R"#;
    assert_eq!(
        Session::new().run_with_mounts(script),
        "in memory\n1\n2\n3\nlate\n.:\nsrc\n\n./src:\na\n"
    );
}

#[test]
fn a_full_disk_leaves_the_tree_as_it_was_and_the_next_command_works() {
    for (small, size) in [("$PWD", "1m"), ("$VERISIM_HOME", "7m")] {
        let script = format!(
            "mkdir -p $VERISIM_HOME; mount -t tmpfs -o size={size} t {small}; cd $PWD; echo old > a
            verisim exec -c 'echo new >> a; head -c 8M /dev/zero > big' 2>/dev/null; echo $?; cat a; ls -A | grep -e big -e verisim-
            verisim exec -c 'echo next >> a'; cat a"
        );
        assert_eq!(
            Session::new().run_with_mounts(&script),
            "125\nold\nold\nnext\n",
            "{small}"
        );
    }
}

#[test]
fn without_user_namespaces_nothing_runs_and_doctor_names_the_fix() {
    let script = "echo 0 > /proc/sys/user/max_user_namespaces; verisim exec -c 'touch a' 2>/dev/null; echo $?; ls; verisim doctor; echo $?";
    let printed = Session::new().run_with_mounts(script);
    assert!(
        printed.starts_with("125\nnotes\n")
            && printed.contains("user.max_user_namespaces")
            && printed.ends_with("\n1\n"),
        "{printed}"
    );
}

#[test]
fn where_proc_is_masked_as_in_a_container_doctor_names_the_flags() {
    let printed =
        Session::new().run_with_mounts("mount --bind /dev/null /proc/version; verisim doctor");
    assert!(
        printed.contains("FAILED sandbox") && printed.contains("systempaths=unconfined"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs root, to give a user a second group"]
fn new_files_in_a_directory_of_a_second_group_get_that_group() {
    let script = r#"umask 022; cp $(which verisim) ../verisim; mkdir -p shared/deep; chown -R 4242:4242 ..; chmod 755 ..
        chgrp -R 4343 shared; chmod -R 2775 shared
        setpriv --reuid 4242 --regid 4242 --groups 4343 ../verisim exec -c 'echo a > shared/deep/new'
        stat -c '%g %a' shared/deep shared/deep/new"#;
    assert_eq!(Session::new().run(script), "4343 2775\n4343 644\n");
}
