<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="BrokenTest" time="0.335" tests="1" errors="1" skipped="0" failures="0">
  <testcase name="BrokenTest" classname="BrokenTest" time="0.314">
    <error message="wrong" type="java.lang.Error">java.lang.Error: wrong
</error>
  </testcase>
</testsuite>