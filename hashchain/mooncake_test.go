package hashchain

import "testing"

func TestMooncakePrefixEncodesRanksAndRejectsInvalidSettings(t *testing.T) {
	for expected, settings := range map[string]Mooncake{
		"Qwen3-8B@tp_rank:0@pcp0@dcp0@pp_rank:0@group:0@": {Model: "/models/Qwen/Qwen3-8B/"},
		"blue@m@tp_rank:5@pcp1@dcp2@pp_rank:3@group:4@": {
			CachePrefix: "blue", Model: "m", TPRank: 5, PCPRank: 1, DCPRank: 2, PPRank: 3, Group: 4,
		},
		"enough@tp_rank:5@pcp0@dcp0@pp_rank:0@group:0@": {Model: "enough", TPRank: 5, TPSize: 8, KVHeads: 16},
		"few@tp_rank:2@pcp0@dcp0@pp_rank:0@group:0@":    {Model: "few", TPRank: 5, TPSize: 8, KVHeads: 4},
		"latent@tp_rank:0@pcp0@dcp0@pp_rank:0@group:0@": {Model: "latent", TPRank: 7, TPSize: 8, KVHeads: 1},
		"split@tp_rank:6@pcp0@dcp0@pp_rank:0@group:0@":  {Model: "split", TPRank: 6, TPSize: 8, KVHeads: 1, DCPSize: 2},
	} {
		if actual, err := settings.Prefix(); actual != expected {
			t.Errorf("got %q and %v, expected %q", actual, err, expected)
		}
	}
	for expected, settings := range map[string]Mooncake{
		"the model's name":           {Model: "/"},
		"negative":                   {Model: "m", Group: -1},
		"tensor-parallel rank is 2":  {Model: "m", TPRank: 2, TPSize: 2},
		"context-parallel rank is 1": {Model: "m", DCPRank: 1, DCPSize: 1},
		"specify both":               {Model: "m", KVHeads: 1},
	} {
		checkError(t, extractError(settings.Prefix()), expected)
	}
}
