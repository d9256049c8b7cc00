package humanize

// maxInputBytes is the length of the longest input for which a name is suggested.
const maxInputBytes = 100

// SuggestName returns the element of names with the smallest edit distance to input, as a spelling suggestion. ok is
// false if every distance exceeds a third of the length of input.
func SuggestName(input string, names []string) (closestName string, ok bool) {
	if len(input) > maxInputBytes {
		return "", false
	}
	minDistance := len(input)/3 + 1
	for _, name := range names {
		if distance := computeEditDistance(name, input, minDistance); distance < minDistance {
			closestName, minDistance, ok = name, distance, true
		}
	}
	return closestName, ok
}

// computeEditDistance returns the Levenshtein distance between name and input. If the distance is at least cutoff, it
// may return cutoff instead.
func computeEditDistance(name, input string, cutoff int) int {
	if max(len(name)-len(input), len(input)-len(name)) >= cutoff {
		return cutoff
	}
	var row [maxInputBytes + 1]int
	for j := range len(input) + 1 {
		row[j] = j
	}
	for i := range len(name) {
		diagonal, rowMin := row[0], i+1
		row[0] = i + 1
		for j := range len(input) {
			if name[i] != input[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
			rowMin = min(rowMin, row[j+1])
		}
		if rowMin >= cutoff {
			return cutoff
		}
	}
	return row[len(input)]
}
