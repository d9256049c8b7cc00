// Package vllmmetrics computes the cache hits, TTFT and block pool size of vLLM servers from saved scrapes of their
// /metrics endpoint.
package vllmmetrics

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

// A scrape contains the samples of one file.
type scrape struct {
	fileName string
	// samples is keyed by normalized metric name.
	samples map[string][]sample
}

type sample struct {
	labels map[string]string
	value  float64
}

// formatSeriesKey returns the labels of s other than excludedLabels as sorted NAME=VALUE pairs.
func (s sample) formatSeriesKey(excludedLabels ...string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.labels)) {
		if !slices.Contains(excludedLabels, name) {
			pairs = append(pairs, name+"="+humanize.TruncateText(s.labels[name], 200))
		}
	}
	return strings.Join(pairs, ",")
}

// errorf returns a formatted error that starts with the file name of s.
func (s *scrape) errorf(format string, args ...any) error {
	return infile.Position{File: s.fileName}.Errorf("", format, args...)
}

func (s *scrape) hasHitCounters() bool {
	return len(s.samples[tokensBySourceMetric])+len(s.samples[queriesMetric]) > 0
}

const saveScrapeHint = "save a scrape with: curl -s http://HOST:8000/metrics > FILE"

var quotedStringPattern = regexp.MustCompile(`"(?:\\.|[^"\\])*"`)

func readScrape(path string) (*scrape, error) {
	text, err := infile.ReadText(path, limits.MaxScrapeBytes)
	if err != nil {
		return nil, err
	}
	return parseScrape(infile.FormatInputName(path), text)
}

func parseScrape(fileName string, text []byte) (*scrape, error) {
	s, parser := &scrape{fileName, map[string][]sample{}}, expfmt.NewTextParser(model.UTF8Validation)
	if err := infile.CheckConcatenatedFiles(text); err != nil {
		return nil, s.errorf("%v", err)
	}
	text = stripComments(text)
	if err := checkSizeLimits(fileName, text); err != nil {
		return nil, err
	}
	metricFamilies, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if parseErr, ok := errors.AsType[expfmt.ParseError](err); ok {
		cause := quotedStringPattern.ReplaceAllString(parseErr.Msg, `"..."`) // the file may be a log of prompts
		return nil, infile.Position{File: fileName, Line: parseErr.Line}.Errorf("",
			"invalid Prometheus text format (%s); %s", cause, saveScrapeHint)
	} else if err != nil {
		return nil, s.errorf("%v", err)
	}
	metricNames := slices.Sorted(maps.Keys(metricFamilies))
	for _, name := range metricNames {
		if err := s.addSamples(name, metricFamilies[name].GetMetric()); err != nil {
			return nil, err
		}
	}
	if !s.hasHitCounters() && slices.ContainsFunc(metricNames, isSGLangMetric) {
		return nil, s.errorf("the file contains SGLang metrics, but only vLLM metrics are supported; " +
			"remove --metrics, and set --kv-cache-size-tokens to the server's KV cache size")
	}
	return s, nil
}

// stripComments replaces each comment in text with an empty line, so that a scrape parses identically whether or not a
// filter such as grep removed its comments. It also terminates every line with "\n", as expfmt.TextParser requires.
func stripComments(text []byte) (strippedText []byte) {
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if !bytes.HasPrefix(line, []byte("#")) {
			strippedText = append(strippedText, line...)
		}
		strippedText = append(strippedText, '\n')
	}
	return strippedText
}

// checkSizeLimits limits the number of lines and of labels per line in text. The parser allocates many times the size
// of its input, and its run time is quadratic in the number of labels of a sample.
func checkSizeLimits(fileName string, text []byte) error {
	position := infile.Position{File: fileName}
	for line := range bytes.Lines(text) {
		position.Line++
		if position.Line > limits.MaxScrapeLines {
			return position.Errorf("", "the scrape exceeds the limit of %s lines; keep only the vllm metrics",
				humanize.FormatInt(limits.MaxScrapeLines))
		}
		if bytes.Count(line, []byte("=")) > limits.MaxScrapeLabels {
			return position.Errorf("", "the sample exceeds the limit of %d labels; remove the line",
				limits.MaxScrapeLabels)
		}
	}
	return nil
}

// addSamples adds the samples of the metric fullName, unless the metric is unsupported or was already added under
// another name.
func (s *scrape) addSamples(fullName string, metrics []*dto.Metric) error {
	name := normalizeMetricName(fullName)
	if !slices.Contains(supportedMetrics, name) || s.samples[name] != nil {
		return nil
	}
	seriesKeys := map[string]bool{}
	for _, metric := range metrics {
		newSample := sample{map[string]string{}, metric.GetUntyped().GetValue()}
		for _, label := range metric.GetLabel() {
			newSample.labels[label.GetName()] = label.GetValue()
		}
		switch key := newSample.formatSeriesKey(); {
		case seriesKeys[key]:
			return s.errorf("duplicate sample of %s with the same labels, so the file contains several scrapes; "+
				"save one scrape per file, and repeat --metrics for each server", fullName)
		case !(newSample.value >= 0 && newSample.value < math.Ldexp(1, 53)):
			return s.errorf("%s is %v, which is out of range for a counter; %s",
				fullName, newSample.value, saveScrapeHint)
		default:
			seriesKeys[key], s.samples[name] = true, append(s.samples[name], newSample)
		}
	}
	return nil
}
