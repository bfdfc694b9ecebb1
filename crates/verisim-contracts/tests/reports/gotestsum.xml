<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="1" time="0.775381">
	<testsuite tests="1" failures="0" time="0.009000" name="example.com/m/other" timestamp="2026-12-31T05:10:24Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/m/other" name="TestZero" time="0.000000"></testcase>
	</testsuite>
</testsuites>