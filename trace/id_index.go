package trace

import "math"

// An idIndex maps request ids to indexes. Most traces have no ids, so that each id equals the index of its request and
// needs no map entry.
type idIndex struct {
	// positionalCount counts the leading requests whose ids equal their indexes.
	positionalCount int32
	indexByID       map[string]int32
}

// addID records the id of the next request, which is at index.
func (x *idIndex) addID(id string, index int32) {
	if parsedIndex, ok := parseIndex(id); ok && parsedIndex == index && index == x.positionalCount {
		x.positionalCount++
		return
	}
	if x.indexByID == nil {
		x.indexByID = map[string]int32{}
	}
	x.indexByID[id] = index
}

func (x *idIndex) findIndex(id string) (index int32, ok bool) {
	if parsedIndex, ok := parseIndex(id); ok && parsedIndex < x.positionalCount {
		return parsedIndex, true
	}
	index, ok = x.indexByID[id]
	return index, ok
}

// parseIndex parses id if id has the syntax that strconv.Itoa produces for a non-negative int32.
func parseIndex(id string) (int32, bool) {
	if id == "" || id[0] == '0' && id != "0" {
		return 0, false
	}
	var parsedIndex int64
	for _, digit := range []byte(id) {
		parsedIndex = 10*parsedIndex + int64(digit-'0')
		if digit-'0' > 9 || parsedIndex > math.MaxInt32 {
			return 0, false
		}
	}
	return int32(parsedIndex), true
}
