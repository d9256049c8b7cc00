package rule

import (
	"errors"
	"testing"

	"github.com/kvlens/kvlens/internal/fileio/document"
)

func mustParseJSON(t testing.TB, text string) *document.Node {
	t.Helper()
	root, err := document.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

const sampleReport = `{"rate":0.3,"zero":0,"low":-2,"on":true,"off":null,"list":[{"name":"a=1.5,b>2","n":7}]}`

func TestRulesUseExactArithmeticAtTheLimit(t *testing.T) {
	oldReport := mustParseJSON(t, `{"rate":0.31,"zero":0,"low":-4,"list":[{"n":0}]}`)
	newReport := mustParseJSON(t, sampleReport)
	for text, expected := range map[string]bool{
		"rate<0.3": false, "rate<=0.3": true, "rate>0.3": false, "rate >= 3e-1": true,
		"rate=0.3": true, "rate!=0.3": false, "rate!=1": true, "on==true": true, "on>0": true,
		"list.length==1": true, "list.0.n>6": true, "list[0].n>7": false, "list[name=a=1.5,b>2].n==7": true,
		"delta(rate)<-0.01": false, "delta(rate)<=-0.01": true,
		"DELTA( rate ) < -3.2 %": true, "delta(rate)<-3.3%": false,
		"delta(low)==50%": true, "delta(zero)>0%": false, "delta(zero)==0%": true,
		"delta(list[0].n)>1e300%": true, "delta(list[0].n)<1e300%": false,
	} {
		rule, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		newValue, err := rule.Field.FindNumber(newReport)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		actual := rule.IsTrueFor(newValue)
		if rule.IsDelta {
			oldValue, _ := rule.Field.FindNumber(oldReport)
			_, actual = rule.EvaluateDelta(oldValue, newValue)
		}
		if actual != expected {
			t.Errorf("%s: got %v, expected %v", text, actual, expected)
		}
	}
}

func TestNonNumericPathsReturnErrors(t *testing.T) {
	for text, expectsErrNull := range map[string]bool{
		"off": true, "off.deeper": true, "list[1].n": true, "list[name=x].n": true,
		"rate.p99": false, "list": false, "list.n": false, "list[0].name": false, "nothing": false,
	} {
		path, _ := ParsePath(text)
		_, err := path.FindNumber(mustParseJSON(t, sampleReport))
		if err == nil || errors.Is(err, ErrNull) != expectsErrNull {
			t.Errorf("%s: got %v, expected an error for which errors.Is(err, ErrNull) is %t", text, err, expectsErrNull)
		}
	}
}

func TestParseRejectsInvalidRules(t *testing.T) {
	for _, text := range []string{
		"", "rate", "rate>", ">1", "rate>NaN", "rate>inf", "rate>1,5", "rate=>1", "1<rate<2", "rate..a>1", "delta()>1",
		"rate>5%", "rate<1 and on>0",
	} {
		if rule, err := Parse(text); err == nil {
			t.Errorf("%q: got rule %s, expected an error", text, rule)
		}
	}
}

// FuzzParse checks that the canonical form of a rule is unchanged by a round trip, and that the sign of the headroom
// agrees with the outcome of the rule.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"rate<0.3", "delta(list[name=a].n)>=-5%", "on==true", "list.0.n != 1e9"} {
		f.Add(text)
	}
	report := mustParseJSON(f, sampleReport)
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := Parse(text)
		if err != nil {
			return
		}
		if reparsedRule, err := Parse(rule.String()); err != nil || reparsedRule.String() != rule.String() {
			t.Fatalf("%q: parsing the canonical form %q returned a different rule or error %v", text, rule, err)
		}
		value, err := rule.Field.FindNumber(report)
		if err != nil {
			return
		}
		headroom := rule.ComputeHeadroom(value)
		if headroom != nil && headroom.Sign() != 0 && (headroom.Sign() > 0) != rule.IsTrueFor(value) {
			t.Fatalf("%s: got headroom %s, expected the opposite sign", rule, headroom)
		}
	})
}
