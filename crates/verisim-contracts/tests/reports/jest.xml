<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="4" failures="1" errors="0" time="1.981">
  <testsuite name="sum" errors="0" failures="1" skipped="1" timestamp="2026-12-31T05:10:44" time="1.254" tests="4">
    <testcase classname="sum zero" name="sum zero" time="0.003">
    </testcase>
    <testcase classname="sum zero" name="sum zero" time="0">
    </testcase>
    <testcase classname="sum adds" name="sum adds" time="0.001">
      <failure>Error: wrong</failure>
    </testcase>
    <testcase classname="sum later" name="sum later" time="0">
      <skipped/>
    </testcase>
    <testcase classname="sum some day" name="sum some day" time="0">
    </testcase>
  </testsuite>
</testsuites>