//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

func TestWriteBLISCSVMatchesRecordedDigest(t *testing.T) {
	records, err := readMooncakeTrace(testenv.RequirePublicData(t, "traces/"+mooncakeFileName))
	if err != nil {
		t.Fatal(err)
	}
	groupSet, prefixTokens, reusableTokens := map[*prefixNode]bool{}, 0, 0
	for i, group := range assignPrefixGroups(records) {
		if group.depth == 0 {
			t.Fatalf("request %d has no prefix group", i)
		}
		prefixTokens += group.depth * defaultBlockSize
		if groupSet[group] {
			reusableTokens += group.depth * defaultBlockSize
		}
		groupSet[group] = true
	}
	actual, expected := [...]int{len(groupSet), prefixTokens, reusableTokens}, [...]int{2181, 73_339_392, 49_956_352}
	if actual != expected {
		t.Errorf("groups, prefix tokens and reusable tokens: got %v, expected %v", actual, expected)
	}
	digest := sha256.New()
	if err := writeBLISCSV(digest, records); err != nil {
		t.Fatal(err)
	}
	const expectedPrefix = "5a219880bece312d"
	if actual := fmt.Sprintf("%x", digest.Sum(nil)); !strings.HasPrefix(actual, expectedPrefix) {
		t.Errorf("got digest %s, expected the prefix %s", actual, expectedPrefix)
	}
}

func TestPrefixGroupsMaximizeReuse(t *testing.T) {
	var records []mooncakeRecord
	for _, ids := range [][]int{{1, 2, 3, 4}, {1, 2, 3, 5}, {1, 6}, {1, 7}, {8}} {
		records = append(records, mooncakeRecord{
			TimestampMillis: 2, InputTokens: len(ids)*defaultBlockSize + 1, OutputTokens: 9, HashIDs: append(ids, 0),
		})
	}
	var actual strings.Builder
	if err := writeBLISCSV(&actual, records); err != nil {
		t.Fatal(err)
	}
	expected := blisCSVHeader
	for i, groupColumns := range []string{"g3,1536", "g3,1536", "g1,512", "g1,512", ",0"} {
		expected += fmt.Sprintf("%d,,,,,0,%s,false,513,9,0,0,0,0,0,,0,0,2000,0,0,0,0,ok,,\n", i, groupColumns)
	}
	if actual.String() != expected {
		t.Errorf("got\n%sexpected\n%s", actual.String(), expected)
	}
}

func TestCheckCompletedRequestsRejectsIncompleteRuns(t *testing.T) {
	const title = "=== Simulation Metrics ===\n"
	for stdout, isValid := range map[string]bool{
		title + `{"completed_requests": 5, "still_queued": 0}` + "\n=== Anomaly Counters ===": true,
		title + `{"completed_requests": 4, "still_queued": 0}`:                                false,
		title + `{"completed_requests": 5, "still_queued": 1}`:                                false,
		"": false,
	} {
		if err := checkCompletedRequests([]byte(stdout), 5); (err == nil) != isValid {
			t.Errorf("%q: got error %v, expected isValid=%v", stdout, err, isValid)
		}
	}
}
