package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/sweep"
	"github.com/kvlens/kvlens/internal/util/limits"
)

func TestLargestAcceptedGridFitsTheReportLimit(t *testing.T) {
	point, err := config.DefaultSettings().WithVariedFlag("replicas", "64")
	requireNoError(t, err)
	points := make([]config.Settings, limits.MaxGridPoints)
	for i := range points {
		points[i] = point
	}
	err = sweep.CheckReportSize(sweep.Compare, &sweep.Grid{}, points)
	if err == nil {
		t.Fatal("expected an error for the largest grid of 64 replicas")
	}
	match := regexp.MustCompile(`at most ([\d,]+) runs`).FindStringSubmatch(err.Error())
	maxRunCount, err := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
	requireNoError(t, err)

	const flags = "--replicas 64 --tier cpu:1GiB --explain --vary max-num-seqs=1,2,3,4 --format json"
	runBytes := len(runOnSampleTrace(t, "compare", flags)) / 4
	reportBytes := runBytes * maxRunCount
	if reportBytes > limits.MaxReportBytes || reportBytes < limits.MaxReportBytes*2/3 {
		t.Errorf("%d runs of %d bytes are accepted, expected a total slightly below %d bytes",
			maxRunCount, runBytes, limits.MaxReportBytes)
	}
}
