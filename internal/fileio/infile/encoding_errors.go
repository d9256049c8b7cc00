package infile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
)

var errUnmarkedUTF16 = errors.New("the text is UTF-16 without a byte order mark; save it as UTF-8")

// isUnmarkedUTF16 reports whether prefix begins with two ASCII characters in UTF-16 of either byte order.
func isUnmarkedUTF16(prefix []byte) bool {
	return len(prefix) >= 4 && (prefix[0] == 0) != (prefix[1] == 0) &&
		(prefix[0] == 0) == (prefix[2] == 0) && (prefix[1] == 0) == (prefix[3] == 0)
}

// CheckConcatenatedFiles returns an error if a line of the decoded text begins with a byte order mark, which
// indicates concatenated files.
func CheckConcatenatedFiles(text []byte) error {
	precedingText, _, hasMark := bytes.Cut(text, []byte("\n\uFEFF"))
	if !hasMark {
		return nil
	}
	return fmt.Errorf("line %d: %w", bytes.Count(precedingText, []byte("\n"))+2, jsonscan.ErrByteOrderMark)
}
