package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kvlens/kvlens/internal/analyze"
	"github.com/kvlens/kvlens/internal/fileio/document"
	"github.com/kvlens/kvlens/internal/fileio/jsonwriter"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/stats"
	"github.com/kvlens/kvlens/report"
	"github.com/kvlens/kvlens/trace"
)

// maxAnalysisRows is the maximum number of rows in the tables of prefix breaks and of shared prefixes.
const maxAnalysisRows = 5

// An Analysis is the report of kvlens analyze.
type Analysis struct{ *analyze.Report }

// ListWarnings implements View.
func (a Analysis) ListWarnings() []trace.Warning { return a.Warnings }

func (a Analysis) writeJSON(w io.Writer) error { return jsonwriter.WriteDocument(w, a.Report) }
func (a Analysis) writeCSV(w io.Writer) error  { return writeRecordsAsCSV(w, a.Curve...) }

func (a Analysis) buildPage(p *page) {
	p.title = "kvlens " + a.Kind
	config := parseConfig(a.Config)
	a.addSummary(p, config)
	if a.Blocks.BlockSize != nil {
		a.addReuseBounds(p)
		a.addCurve(p)
		a.addMisses(p)
		a.addBreaks(p)
		a.addSharedPrefixes(p)
	}
	a.addServerComparison(p)
	a.addProfile(p)
	if a.Studies != nil {
		a.addStudies(p)
	}
	addConfig(p, config)
}

// formatRateHeader returns the header of a rate column. The header names the denominator of the rates.
func formatRateHeader(p *page) string { return "of all prompt " + p.pluralUnitName() }

// addEngineBound adds the upper bound on a replay's hit rate. It adds nothing if a.Reuse.EngineHitRate is nil, as for a
// trace that has only lengths, or a stored report that predates the field.
func (a Analysis) addEngineBound(p *page) {
	reuse := &a.Reuse
	if reuse.EngineHitRate == nil {
		return
	}
	p.isByteUnit = isByteInput(a.Input)
	p.addWrappedProperty("Upper bound", fmt.Sprintf(
		"%s of prompt %s is the maximum hit rate of a replay, in blocks of %s",
		humanize.FormatPercent(*reuse.EngineHitRate), p.pluralUnitName(), formatOptionalInt(reuse.EngineBlockSize)))
}

func (a Analysis) addSummary(p *page, config *document.Node) {
	a.addEngineBound(p)
	addInput(p, a.Input, config)
	profile := &a.Profile
	switch {
	case profile.SessionCount == nil:
	case profile.SessionsInferred:
		p.addProperty("Sessions", "", formatOptionalInt(profile.SessionCount)+
			", inferred from shared history because the trace has no session ids")
	default:
		p.addProperty("Sessions", "", formatOptionalInt(profile.SessionCount))
	}
	if profile.DurationSeconds != nil {
		rateText := formatOptional(profile.RequestsPerSecond, humanize.FormatNumber)
		arrivalItems := []string{rateText + " requests/s over " + formatSeconds(*profile.DurationSeconds)}
		if profile.PeakRequestsPerMinute != nil {
			arrivalItems = append(arrivalItems,
				formatOptionalInt(profile.PeakRequestsPerMinute)+" in the busiest minute")
		}
		p.addProperty("Arrivals", ", ", arrivalItems...)
	}
	blocks := &a.Blocks
	if blocks.BlockSize == nil {
		p.addProperty("Reuse", "", "unknown: the trace has lengths only, and no ids, tokens or text")
		return
	}
	p.addProperty("Blocks", ", ",
		fmt.Sprintf("%s full blocks of %s %s", formatOptionalInt(blocks.FullBlocks),
			formatOptionalInt(blocks.BlockSize), p.pluralUnitName()), formatOptionalInt(blocks.UniqueBlocks)+" unique",
		fmt.Sprintf("%s reusable (%s of full blocks)",
			formatOptionalInt(blocks.ReusableBlocks), formatOptionalPercent(blocks.HitRate)))
}

func (a Analysis) addReuseBounds(p *page) {
	reuse := &a.Reuse
	var rows [][]string
	addRow := func(label string, tokens *int64, rate *float64) {
		rows = append(rows, []string{label, formatOptionalInt(tokens), formatOptionalPercent(rate)})
	}
	if reuse.EngineHitTokens != nil {
		addRow("A replay at most, in blocks of "+formatOptionalInt(reuse.EngineBlockSize), reuse.EngineHitTokens,
			reuse.EngineHitRate)
	}
	addRow("Prompts alone, in blocks of "+formatOptionalInt(a.Blocks.BlockSize), reuse.HitTokens, reuse.HitRate)
	addRow("Within a session", reuse.WithinSessionTokens, reuse.WithinSessionRate)
	addRow("Across sessions", reuse.CrossSessionTokens, reuse.CrossSessionRate)
	rateHeader := fmt.Sprintf("of %s prompt %s", humanize.FormatInt(a.Input.PromptTokens), p.pluralUnitName())
	p.addTable([]string{"An unlimited cache serves", p.pluralUnitName(), rateHeader}, rows)
}

func (a Analysis) addCurve(p *page) {
	if derefOrZero(a.Blocks.ReusableBlocks) == 0 {
		return
	}
	// If the model is known, a column of KV sizes follows the column of blocks.
	insertSizeCell := func(row []string, columnIndex int, sizeText string) []string {
		if a.Blocks.KVBytesPerToken == nil {
			return row
		}
		return slices.Insert(row, columnIndex, sizeText)
	}
	formatSize := func(sizeBytes *int64) string { return humanize.FormatBytes(derefOrZero(sizeBytes)) }
	var capacityRows, curveRows [][]string
	for _, capacity := range a.RequiredCapacities {
		label := humanize.FormatInt(capacity.PercentOfReusable) + "% of prompt reuse"
		row := []string{label, humanize.FormatInt(capacity.CapacityBlocks), humanize.FormatInt(capacity.CapacityTokens)}
		capacityRows = append(capacityRows, insertSizeCell(row, 2, formatSize(capacity.CapacityBytes)))
	}
	p.addTable(insertSizeCell([]string{"LRU capacity needed for", "blocks", p.pluralUnitName()}, 2, "KV size"),
		capacityRows)
	for _, point := range a.Curve {
		row := newHitsRow(humanize.FormatInt(point.CapacityBlocks), point.Hits)
		row = append(row, formatOptionalPercent(point.FractionOfReusable), humanize.FormatInt(point.EvictedTokens))
		curveRows = append(curveRows, insertSizeCell(row, 1, formatSize(point.CapacityBytes)))
	}
	header := append(newHitsHeader(p, "LRU capacity, blocks"), "of prompt reuse", "lost to eviction")
	p.addTable(insertSizeCell(header, 1, "KV size"), curveRows)
	a.addCurveChart(p)
}

func newHitsHeader(p *page, title string) []string {
	return []string{title, "hit " + p.pluralUnitName(), formatRateHeader(p)}
}

func newHitsRow(name string, hits analyze.Hits) []string {
	return []string{name, humanize.FormatInt(hits.HitTokens), formatOptionalPercent(hits.HitRate)}
}

var missCauseLabels = map[analyze.MissCause]string{
	analyze.MissNew:            "Never seen before",
	analyze.MissRewritten:      "History rewritten",
	analyze.MissSaltOrAdapter:  "Another salt or adapter",
	analyze.MissEvicted:        "Evicted",
	analyze.MissPartialBlock:   "Partial last block",
	analyze.MissUnknownContent: "No id in the trace",
}

func (a Analysis) addMisses(p *page) {
	title := "Misses of an unlimited cache"
	if capacity := a.MissTotal.CapacityBlocks; capacity != nil {
		title = "Misses at " + humanize.FormatCount(*capacity, "block")
	}
	var rows [][]string
	addRow := func(name string, tokens int64) {
		rows = append(rows, []string{
			name, humanize.FormatInt(tokens),
			formatRatio(float64(tokens), float64(derefOrZero(a.MissTotal.MissedTokens))),
			formatRatio(float64(tokens), float64(a.Input.PromptTokens)),
		})
	}
	for cause, tokens := range derefOrZero(a.Misses.Misses) {
		if tokens > 0 {
			addRow(missCauseLabels[analyze.MissCause(cause)], tokens)
		}
	}
	addRow("Total", derefOrZero(a.MissTotal.MissedTokens))
	p.addTable([]string{title, p.pluralUnitName(), "of the misses", formatRateHeader(p)}, rows)
	a.addMissChart(p)
}

func (a Analysis) addSharedPrefixes(p *page) {
	var rows [][]string
	exampleHeader := "for example"
	for _, prefix := range a.SharedPrefixes[:min(len(a.SharedPrefixes), maxAnalysisRows)] {
		lengthText, example := humanize.FormatInt(prefix.LengthTokens), missingValueText
		if len(prefix.ExampleIDs) > 0 {
			example = formatRequestID(prefix.ExampleIDs[0])
		}
		if prefix.StartOffsetTokens > 0 {
			lengthText += ", from " + humanize.FormatInt(prefix.StartOffsetTokens)
		}
		if prefix.Text != nil {
			exampleHeader, example = "text", strconv.Quote(*prefix.Text)
		}
		rows = append(rows, []string{
			lengthText, humanize.FormatInt(prefix.RequestCount), humanize.FormatInt(prefix.SessionCount),
			humanize.FormatInt(prefix.SavedTokens), example,
		})
	}
	if len(rows) > 0 {
		unit := p.pluralUnitName()
		header := []string{"Shared prefix, " + unit, "requests", "sessions", unit + " saved", exampleHeader}
		p.addTableWithTextColumn(header, rows)
	}
}

func (a Analysis) addServerComparison(p *page) {
	comparison := a.ServerComparison
	if comparison == nil {
		return
	}
	rows := [][]string{
		{
			"As the server reported", humanize.FormatInt(comparison.CachedTokens),
			formatOptionalPercent(comparison.HitRate),
		},
	}
	if comparison.PredictedTokens != nil {
		const label = "As predicted from prompts alone"
		rows = append(rows, []string{
			label, formatOptionalInt(comparison.PredictedTokens), formatOptionalPercent(comparison.PredictedHitRate),
		})
	}
	title := "Cached in " + humanize.FormatCount(comparison.RequestCount, "request")
	rateHeader := fmt.Sprintf("of their %s prompt %s", humanize.FormatInt(comparison.PromptTokens), p.pluralUnitName())
	p.addTable([]string{title, p.pluralUnitName(), rateHeader}, rows)
	if comparison.PredictedTokens != nil {
		p.closePropertyList()
		p.addProperty("Server", "", fmt.Sprintf("cached more than predicted in %s, and less in %s",
			humanize.FormatCount(derefOrZero(comparison.UnderpredictedCount), "request"),
			formatOptionalInt(comparison.OverpredictedCount)))
	}
}

func (a Analysis) addProfile(p *page) {
	var rows [][]string
	addRow := func(name string, distribution stats.Distribution, format func(float64) string) {
		if distribution.Mean != nil {
			rows = append(rows, newDistributionRow(name, report.Distribution(distribution), format))
		}
	}
	formatLength := newTrimmedFormatter(humanize.FormatNumber)
	addRow("Prompt "+p.pluralUnitName(), a.Profile.PromptTokens, formatLength)
	addRow("Output "+p.pluralUnitName(), a.Profile.OutputTokens, formatLength)
	addRow("Turns of a session", a.Profile.TurnCounts, formatLength)
	addRow("Turn interval", a.Profile.TurnIntervalMillis, humanize.FormatMillis)
	addRow("Think time", a.Profile.ThinkTimeMillis, humanize.FormatMillis)
	p.addTable(newDistributionHeader("Profile"), rows)
}

func (a Analysis) addStudies(p *page) {
	var optimalRows, ttlRows, blockSizeRows [][]string
	for _, point := range a.Studies.OptimalEviction {
		lruHitTokens := float64(point.LRUHitBlocks) * float64(derefOrZero(a.Blocks.BlockSize))
		row := newHitsRow(humanize.FormatInt(point.CapacityBlocks), point.Hits)
		optimalRows = append(optimalRows, append(row, formatRatio(lruHitTokens, float64(a.Input.PromptTokens))))
	}
	p.addTable(append(newHitsHeader(p, "Optimal eviction, blocks"), "and under LRU"), optimalRows)
	for _, point := range a.Studies.TimeToLive {
		ttlRows = append(ttlRows, newHitsRow(formatTTL(point.TTLSeconds), point.Hits))
	}
	if len(ttlRows) > 0 {
		p.addTable(newHitsHeader(p, "Time to live"), ttlRows)
	}
	for _, point := range a.Studies.BlockSizes {
		blockSizeRows = append(blockSizeRows, newHitsRow(humanize.FormatInt(point.BlockSize), point.Hits))
	}
	p.addTable(newHitsHeader(p, "Prompts alone, by block size"), blockSizeRows)
}

func formatTTL(seconds int64) string {
	switch {
	case seconds%3600 == 0:
		return humanize.FormatInt(seconds/3600) + " h"
	case seconds%60 == 0:
		return humanize.FormatInt(seconds/60) + " min"
	}
	return humanize.FormatInt(seconds) + " s"
}
