package main

import (
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/calibrate"
)

func TestCheckTargetsBoundsHeldOutSetupError(t *testing.T) {
	newResults := func(ttftError, e2eError float64) []calibrate.Comparison {
		var comparison calibrate.Comparison
		comparison.Error.TTFT.P90, comparison.Error.E2E.P50 = ttftError, e2eError
		return []calibrate.Comparison{comparison}
	}
	for _, testCase := range []struct {
		name          string
		results       []calibrate.Comparison
		expectedError string
	}{
		{"within the target", newResults(0.069, -0.069), ""},
		{"TTFT above the target", newResults(-0.071, 0), "held out: median TTFT error is 7.1%"},
		{"E2E above the target", newResults(0, 0.071), "held out: median E2E error is 7.1%"},
		{"no predictions", nil, "held out: no predictions"},
	} {
		exactResults := newResults(0, 0)
		results := evaluation{
			defaultResults:      exactResults,
			heldOutSetupResults: testCase.results,
			heldOutLoadResults:  exactResults,
			singleLoadResults:   exactResults,
		}
		message := ""
		if err := results.checkTargets(); err != nil {
			message = err.Error()
		}
		if (message == "") != (testCase.expectedError == "") || !strings.Contains(message, testCase.expectedError) {
			t.Errorf("%s: got error %q, expected %q", testCase.name, message, testCase.expectedError)
		}
	}
}
