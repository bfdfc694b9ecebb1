<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="2" errors="0" time="0.011788415">
    <testsuite name="v/broken.test.js" timestamp="2026-12-31T05:10:48.725Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="v/broken.test.js" name="v/broken.test.js" time="0">
            <failure message="Cannot find module &apos;./absent&apos;
Require stack:
- /project/v/broken.test.js" type="Error">
Error: Cannot find module &apos;./absent&apos;
Require stack:
- /project/v/broken.test.js
 ❯ v/broken.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;MODULE_NOT_FOUND&apos;, requireStack: [ &apos;/project/v/broken.test.js&apos; ] }
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="v/sum.test.mjs" timestamp="2026-12-31T05:10:48.763Z" hostname="host" tests="5" failures="1" errors="0" skipped="2" time="0.011788415">
        <testcase classname="v/sum.test.mjs" name="sum &gt; zero" time="0.002020479">
        </testcase>
        <testcase classname="v/sum.test.mjs" name="sum &gt; zero" time="0.000183454">
        </testcase>
        <testcase classname="v/sum.test.mjs" name="sum &gt; adds" time="0.007588059">
            <failure message="wrong" type="Error">
Error: wrong
 ❯ v/sum.test.mjs:1:141
            </failure>
        </testcase>
        <testcase classname="v/sum.test.mjs" name="sum &gt; later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="v/sum.test.mjs" name="sum &gt; some day" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
