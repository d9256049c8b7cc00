package report

import "encoding/json"

// MarshalJSON implements [json.Marshaler]. "losses" is null if prefix reuse is unknown, for example for a trace that
// has only lengths. Otherwise a nil Losses is omitted.
func (c Cache) MarshalJSON() ([]byte, error) {
	type cacheFields Cache // has no MarshalJSON method, which prevents recursion
	if c.Losses != nil || c.HitRate != nil || c.PromptTokens == 0 {
		return json.Marshal(cacheFields(c))
	}
	return json.Marshal(struct {
		cacheFields
		Losses *Losses `json:"losses"`
	}{cacheFields: cacheFields(c)})
}
