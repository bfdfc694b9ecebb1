<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="5" skipped="0" failures="1" errors="0" uuid="d8a9ee98-779f-48e5-b4fd-013cb228383b" timestamp="2026-12-31T05:08:54.755+00:00" time="0.277">
    <testsuite name="sum" tests="3" skipped="0" errors="0" failures="1">
        <testcase name="panics" classname="sum" timestamp="2026-12-31T05:08:54.758+00:00" time="0.059"/>
        <testcase name="zero" classname="sum" timestamp="2026-12-31T05:08:54.817+00:00" time="0.052"/>
        <testcase name="adds" classname="sum" timestamp="2026-12-31T05:08:54.757+00:00" time="0.049">
            <failure message="thread &apos;adds&apos; (10589) panicked at src/lib.rs:12:51" type="test failure with exit code 101">thread &apos;adds&apos; (10589) panicked at src/lib.rs:12:51:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2026-12-31T05:08:54.820+00:00" time="0.054" message="thread &apos;adds&apos; (10604) panicked at src/lib.rs:12:51" type="test failure with exit code 101">thread &apos;adds&apos; (10604) panicked at src/lib.rs:12:51:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test fake ... ok
test adds ... FAILED

failures:

failures:
    adds

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.02s

</system-out>
                <system-err>
thread &apos;adds&apos; (10604) panicked at src/lib.rs:12:51:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test fake ... ok
test adds ... FAILED

failures:

failures:
    adds

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;adds&apos; (10589) panicked at src/lib.rs:12:51:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
    <testsuite name="sum::api" tests="2" skipped="0" errors="0" failures="0">
        <testcase name="zero" classname="sum::api" timestamp="2026-12-31T05:08:54.874+00:00" time="0.069"/>
        <testcase name="flaky" classname="sum::api" timestamp="2026-12-31T05:08:54.938+00:00" time="0.093">
            <flakyFailure timestamp="2026-12-31T05:08:54.870+00:00" time="0.057" message="thread &apos;flaky&apos; (10624) panicked at tests/api.rs:2:22" type="test failure with exit code 101">thread &apos;flaky&apos; (10624) panicked at tests/api.rs:2:22:
assertion failed: std::env::var(&quot;NEXTEST_ATTEMPT&quot;).as_deref() != Ok(&quot;1&quot;)
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test flaky ... FAILED

failures:

failures:
    flaky

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.01s

</system-out>
                <system-err>
thread &apos;flaky&apos; (10624) panicked at tests/api.rs:2:22:
assertion failed: std::env::var(&quot;NEXTEST_ATTEMPT&quot;).as_deref() != Ok(&quot;1&quot;)
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </flakyFailure>
        </testcase>
    </testsuite>
</testsuites>
