package humanize

import "testing"

func TestFormatFunctionsReturnExpectedText(t *testing.T) {
	closeSuggestion, _ := SuggestName("blocksize", []string{"seed", "block-size"})
	distantSuggestion, _ := SuggestName("port", []string{"seed", "format"})
	for _, test := range []struct{ actual, expected string }{
		{FormatInt(999), "999"}, {FormatInt(1234567), "1,234,567"}, {FormatInt(-123456), "-123,456"},
		{FormatCount(1, "load"), "1 load"}, {FormatCount(0, "load"), "0 loads"},
		{FormatMillis(0), "0.00 ms"}, {FormatMillis(0.004), "0.004 ms"},
		{FormatMillis(9.996), "10.0 ms"}, {FormatMillis(999.6), "1.00 s"},
		{FormatMillis(3_600_000), "60.0 min"}, {FormatMillis(36e6), "10.0 h"},
		{EscapeNonPrintable("é\x1b[0m\u202e\r\n"), `é\x1b[0m\u202e\r` + "\n"},
		{closeSuggestion, "block-size"}, {distantSuggestion, ""},
	} {
		if test.actual != test.expected {
			t.Errorf("got %q, expected %q", test.actual, test.expected)
		}
	}
}
