package tokenizer

// byteToChar returns the character for byteValue in GPT-2's byte-level alphabet. A visible character maps to itself,
// and the other bytes map to U+0100 and above.
func byteToChar(byteValue byte) rune {
	switch {
	case byteValue <= ' ':
		return 0x100 + rune(byteValue)
	case byteValue >= 0x7F && byteValue <= 0xA0:
		return 0x121 + rune(byteValue-0x7F)
	case byteValue == 0xAD:
		return 0x143
	}
	return rune(byteValue)
}

// charToByte is the inverse of byteToChar.
func charToByte(char rune) byte {
	switch {
	case char == 0x143:
		return 0xAD
	case char >= 0x121:
		return byte(char - 0x121 + 0x7F)
	}
	return byte(char)
}
