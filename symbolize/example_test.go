package symbolize_test

import (
	"context"
	"debug/elf"
	"fmt"
	"log"
	"path"
	"slices"

	"github.com/chtrace/chtrace/symbolize"
)

func ExampleFile_Lookup() {
	const program = "../testdata/workload/workload"
	file, err := symbolize.Open(program)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	found, err := file.Lookup(context.Background(), []uint64{addressOf(program, "main")})
	if err != nil {
		log.Fatal(err)
	}
	outermost := found[0][len(found[0])-1]
	fmt.Println(outermost.Function, path.Base(outermost.File))
	// Output: main workload.cpp
}

func addressOf(program, name string) uint64 {
	file, err := elf.Open(program)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
}
