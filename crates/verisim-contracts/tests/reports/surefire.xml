<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="SumTest" time="0.004" tests="6" errors="0" skipped="1" failures="3">
  <testcase name="adds" classname="SumTest" time="0">
    <failure message="wrong" type="java.lang.AssertionError">java.lang.AssertionError: wrong
</failure>
    <rerunFailure message="wrong" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: wrong
</stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="zero" classname="SumTest" time="0"/>
  <testcase name="flaky" classname="SumTest" time="0">
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError
</stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="later" classname="SumTest" time="0">
    <skipped/>
  </testcase>
</testsuite>