package jsonscan

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
)

type decimal struct {
	magnitude             uint64
	isNegative, isRounded bool
}

func (d decimal) toInt64() (int64, error) {
	switch {
	case !d.isNegative && d.magnitude <= math.MaxInt64:
		return int64(d.magnitude), nil
	case d.isNegative && d.magnitude <= 1<<63:
		return int64(-d.magnitude), nil
	}
	return 0, ErrTooLarge
}

// parseDecimal parses text and multiplies it by 10^powerOfTen, rounding to an integer with halves away from zero.
func parseDecimal(text []byte, powerOfTen int) (decimal, error) {
	var number decimal
	text, number.isNegative = bytes.CutPrefix(bytes.TrimSpace(text), []byte("-"))
	integerDigits, text := cutDigits(text)
	var fractionDigits []byte
	if len(text) > 0 && text[0] == '.' {
		fractionDigits, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 30)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return number, ErrNotNumber
		}
		powerOfTen, text = powerOfTen+int(exponent), nil
	}
	if len(text) > 0 || len(integerDigits)+len(fractionDigits) == 0 {
		return number, ErrNotNumber
	}

	remainingIntegerDigits := len(integerDigits) + powerOfTen // the number of digits before the decimal point
	var roundingIncrement uint64
	for _, digits := range [2][]byte{integerDigits, fractionDigits} {
		for _, char := range digits {
			remainingIntegerDigits--
			if remainingIntegerDigits < 0 {
				number.isRounded = number.isRounded || char != '0'
				if remainingIntegerDigits == -1 && char >= '5' {
					roundingIncrement = 1
				}
			} else if !number.multiplyAdd(10, uint64(char-'0')) {
				return number, ErrTooLarge
			}
		}
	}
	for ; remainingIntegerDigits > 0 && number.magnitude != 0; remainingIntegerDigits-- {
		if !number.multiplyAdd(10, 0) {
			return number, ErrTooLarge
		}
	}
	if !number.multiplyAdd(1, roundingIncrement) {
		return number, ErrTooLarge
	}
	return number, nil
}

// multiplyAdd sets d.magnitude to d.magnitude*factor + addend, and reports whether the result fits in 64 bits.
func (d *decimal) multiplyAdd(factor, addend uint64) bool {
	productHigh, productLow := bits.Mul64(d.magnitude, factor)
	sum, carry := bits.Add64(productLow, addend, 0)
	d.magnitude = sum
	return productHigh == 0 && carry == 0
}

func cutDigits(text []byte) (digits, remainder []byte) {
	digitCount := 0
	for digitCount < len(text) && text[digitCount]-'0' <= 9 {
		digitCount++
	}
	return text[:digitCount], text[digitCount:]
}
