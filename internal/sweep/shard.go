package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvlens/kvlens/internal/config"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/reportconfig"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A Shard selects every Count-th point of a grid, starting at the 1-based Index. It is the value of --shard. The zero
// Shard selects every point.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Type returns the placeholder of the value in the help text.
func (*Shard) Type() string { return "I/N" }

// JSON returns s as a JSON string in the form I/N.
func (s *Shard) JSON() string { return strconv.Quote(s.String()) }

func (s *Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Set parses text in the form I/N.
func (s *Shard) Set(text string) error {
	indexText, countText, _ := strings.Cut(text, "/")
	s.Index, _ = strconv.Atoi(strings.TrimSpace(indexText))
	s.Count, _ = strconv.Atoi(strings.TrimSpace(countText))
	if !s.isValid() {
		return fmt.Errorf("expected I/N, such as 2/8, with I from 1 to N and N at most %s",
			humanize.FormatInt(limits.MaxGridPoints))
	}
	return nil
}

func (s *Shard) isValid() bool {
	return 1 <= s.Index && s.Index <= s.Count && s.Count <= limits.MaxGridPoints
}

// ContainsPoint reports whether the shard contains the point at the 0-based pointIndex.
func (s *Shard) ContainsPoint(pointIndex int) bool {
	return s.Count == 0 || pointIndex%s.Count == s.Index-1
}

// A ShardReport is a stored report, with the name of its file.
type ShardReport struct {
	Name string
	*Report
}

// MergeShards returns the complete sweep. It returns an error unless shardReports are all the shards of one sweep.
func MergeShards(shardReports []ShardReport) (*Report, error) {
	firstShard := shardReports[0]
	if err := firstShard.validateAgainst(firstShard); err != nil {
		return nil, err
	}
	shards := make([]ShardReport, firstShard.Shard.Count)
	for _, shardReport := range shardReports {
		if err := shardReport.validateAgainst(firstShard); err != nil {
			return nil, err
		}
		slot := &shards[shardReport.Shard.Index-1]
		if slot.Report != nil {
			return nil, fmt.Errorf("duplicate shard %s in %s and %s; pass each shard once",
				shardReport.Shard, slot.Name, shardReport.Name)
		}
		*slot = shardReport
	}
	var missingShards []string
	for i, shard := range shards {
		if shard.Report == nil {
			missingShards = append(missingShards, (&Shard{i + 1, len(shards)}).String())
		}
	}
	if len(missingShards) > 0 {
		return nil, fmt.Errorf("the sweep is missing %s: %s; pass the reports of all its shards",
			humanize.FormatCount(len(missingShards), "shard"),
			humanize.TruncateText(humanize.JoinWithAnd(missingShards), 200))
	}

	mergedReport := &Report{Kind: Sweep, Config: firstShard.Config, PointCount: firstShard.PointCount}
	firstIndexByReader := map[string]int{}
	variants := document.FromValue(firstShard.Config).Field(reportconfig.VariantKey)
	for pointIndex := range mergedReport.PointCount {
		shardReport := shards[pointIndex%len(shards)]
		run := shardReport.Runs[pointIndex/len(shards)]
		mergedReport.Runs = append(mergedReport.Runs, run)
		if run.Report == nil {
			continue
		}
		run.Report.Requests.Truncated = CountTruncated(run.Report)
		readerKey := formatReaderKey(&run, variants)
		if firstIndex, ok := firstIndexByReader[readerKey]; !ok {
			firstIndexByReader[readerKey] = pointIndex
		} else if mergedReport.Runs[firstIndex].Report.Input.Digest != run.Report.Input.Digest {
			return nil, fmt.Errorf("%s and %s ran on different traces; run every shard on the same trace",
				shards[firstIndex%len(shards)].Name, shardReport.Name)
		}
	}
	if mergedReport.HaveAllRunsFailed() {
		return nil, fmt.Errorf("every run failed; in %s: %s", mergedReport.Runs[0].Name, *mergedReport.Runs[0].Error)
	}
	mergedReport.SetDerivedFields()
	return mergedReport, nil
}

func (r ShardReport) validateAgainst(firstShard ShardReport) error {
	switch shard := r.Shard; {
	case shard == nil:
		return fmt.Errorf("%s is a complete sweep, not a shard; render it separately", r.Name)
	case !shard.isValid() || r.PointCount < 0 || r.PointCount > limits.MaxGridPoints ||
		len(r.Runs) != (r.PointCount-shard.Index+shard.Count)/shard.Count:
		return fmt.Errorf("%s: the shard field, %d/%d, is inconsistent with the report's %s and %s; rerun the shard",
			r.Name, shard.Index, shard.Count,
			humanize.FormatCount(len(r.Runs), "run"), humanize.FormatCount(r.PointCount, "point"))
	case shard.Count != firstShard.Shard.Count:
		return fmt.Errorf("%s is shard %s, and %s is shard %s; run every shard with the same N",
			firstShard.Name, firstShard.Shard, r.Name, shard)
	case r.PointCount != firstShard.PointCount,
		!document.FromValue(r.Config).Equal(document.FromValue(firstShard.Config)):
		return fmt.Errorf(
			"%s and %s are shards of different sweeps: their configs differ; run every shard with the same flags",
			firstShard.Name, r.Name)
	}
	return nil
}

// formatReaderKey returns a key that is equal for runs with the same reader options.
func formatReaderKey(run *Run, variants *document.Node) string {
	var choices reportconfig.Choices
	for _, setting := range variants.Field(run.Vary.Lookup(reportconfig.VariantKey).String()).ListChildren() {
		choices = append(choices, reportconfig.Choice{FlagName: setting.Name, Value: setting})
	}
	isNotReaderFlag := func(choice reportconfig.Choice) bool { return !config.IsReaderFlag(choice.FlagName) }
	return slices.DeleteFunc(append(choices, run.Vary...), isNotReaderFlag).FormatRunName()
}
