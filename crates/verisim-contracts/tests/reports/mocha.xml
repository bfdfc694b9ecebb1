<testsuite name="Mocha Tests" tests="5" failures="0" errors="1" skipped="2" timestamp="Thu, 31 Dec 2026 05:10:50 GMT" time="0.008">
<testcase classname="sum" name="zero" file="/project/m/sum.test.js" time="0"/>
<testcase classname="sum" name="zero" file="/project/m/sum.test.js" time="0"/>
<testcase classname="sum" name="adds" file="/project/m/sum.test.js" time="0.001"><failure>wrong
Error: wrong</failure></testcase>
<testcase classname="sum" name="later" file="/project/m/sum.test.js" time="0"><skipped/></testcase>
<testcase classname="sum" name="some day" file="/project/m/sum.test.js" time="0"><skipped/></testcase>
</testsuite>
