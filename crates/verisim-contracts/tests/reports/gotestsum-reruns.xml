<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="10" failures="7" errors="0" time="2.644175">
	<testsuite tests="10" failures="7" time="0.009000" name="example.com/m/sum" timestamp="2026-12-31T05:10:21Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/m/sum" name="TestAdds/two_words" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdds/two_words&#xA;    sum_test.go:4: wrong&#xA;    --- FAIL: TestAdds/two_words (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestAdds" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdds&#xA;--- FAIL: TestAdds (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestFlaky" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestFlaky&#xA;    sum_test.go:6: first&#xA;--- FAIL: TestFlaky (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestZero" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestZero&#xA;no newline--- PASS: TestZero (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestAdds/two_words" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdds/two_words&#xA;    sum_test.go:4: wrong&#xA;    --- FAIL: TestAdds/two_words (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestAdds" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestAdds&#xA;--- FAIL: TestAdds (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestZero" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestZero&#xA;no newline--- PASS: TestZero (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    sum_test.go:5: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/m/sum" name="TestAdds/one" time="0.000000"></testcase>
		<testcase classname="example.com/m/sum" name="TestFlaky" time="0.000000"></testcase>
	</testsuite>
</testsuites>