package tokenizer

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestDFAMatchesBacktracking(t *testing.T) {
	for _, source := range []string{qwen2Pattern, qwen35Pattern, gpt2Pattern} {
		if pattern, err := compilePattern(source); err != nil || pattern.dfa == nil {
			t.Errorf("%s: got no DFA and error %v, expected a DFA", source, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		source := rapid.SampledFrom([]string{qwen2Pattern, gpt2Pattern, "a", "[ab]", "a?b"}).Draw(t, "start")
		fragments := rapid.SampledFrom([]string{
			"a", "b?", "[ab]*", "a+", "a++", "[ab]?+", `\s*+`, "a{2,3}", "[ab]{2,}", "|a", "|b", `|\s+`,
			"(a|ab|)", "(?:b+|a)?", "$", "(?!a)", `(?=b|\s)`, "(?!ab)", "(?=a*)", "é?",
		})
		source += strings.Join(rapid.SliceOfN(fragments, 0, 6).Draw(t, "pattern"), "")
		pattern, err := compilePattern(source)
		if err != nil {
			t.Fatal(err)
		}
		checkDFAMatchesBacktracking(t, pattern, drawText(t, "a", "a", "b", " ", "\n", "é", "'s", "1", "."))
	})
}

func checkDFAMatchesBacktracking(t rapid.TB, pattern *splitPattern, text string) {
	for offset := range text {
		dfaMatcher, backtrackingMatcher := matcher{text, baseMatchSteps}, matcher{text, baseMatchSteps}
		actual := dfaMatcher.matchAt(pattern, offset)
		expected := backtrackingMatcher.matchAlternatives(pattern.alternatives, offset)
		if actual != expected && min(dfaMatcher.remainingSteps, backtrackingMatcher.remainingSteps) >= 0 {
			t.Fatalf("%q at offset %d: got match end %d, expected %d", text, offset, actual, expected)
		}
	}
}

// commonSyntaxPattern matches the patterns that have the same meaning in package regexp.
var commonSyntaxPattern = regexp.MustCompile(`^(?:[a-c|()?*+.]|\[\^?[a-c]+\]|\{[1-3](?:,[3-4]?)?\})*$`)

// FuzzPattern checks that no pattern panics, that the DFA and the backtracking matcher agree, and that the matches
// equal those of package regexp for patterns in the common syntax.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{
		qwen2Pattern, gpt2Pattern, `a|ab|abc`, `[ab]*b`, `(a|b)?c{1,3}[^a]+`, `.+?`, `[a-`, `\p{`,
	} {
		f.Add(seed, "aabbc cab\nabc's 12")
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		pattern, err := compilePattern(source)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		checkDFAMatchesBacktracking(t, pattern, text[:min(len(text), 40)])
		matchSplitter := splitter{pattern: pattern, behavior: behaviorRemoved, isInverted: true}
		actual, err := matchSplitter.appendPieces(nil, text)
		referencePattern, compileErr := regexp.Compile(source)
		if err != nil || compileErr != nil || !commonSyntaxPattern.MatchString(source) {
			return
		}
		if expected := referencePattern.FindAllString(text, -1); !slices.Equal(actual, expected) {
			t.Fatalf("got %q, expected %q", actual, expected)
		}
	})
}
