package frames

import "testing"

func TestPortableNameIsTheSameInEveryBuild(t *testing.T) {
	for want, symbols := range map[string][]string{
		"DB::f::'lambda'::operator()": {"DB::f(int)::$_3::operator()() const", "DB::f(int)::'lambda2'(int)::operator()(int) const",
			"DB::f(int)::{lambda(int)#2}::operator()(int) const", "DB::f::{lambda#2}::operator()", "_ZZN2DB1fEiENKUliE0_clEi.llvm.77"},
		"std::basic_string::append": {"std::__1::basic_string<char>::append[abi:v15007](char const*)", "std::__cxx11::basic_string<char>::append(char const*) [clone .cold]"},
		"std::filesystem::status":   {"std::__1::__fs::filesystem::status(int)"},
		"absl::Mutex::Lock":         {"absl::lts_20230802::Mutex::Lock()"},
		"fmt::vformat":              {"fmt::v9::vformat(int)", "fmt::v11::vformat(int)"},
		"std::__invoke":             {"std::__1::__invoke<F>(F)"},
		"DB::v2::read16":            {"DB::v2::read16()"},
	} {
		for _, symbol := range symbols {
			if got := PortableName(ShortName(symbol)); got != want {
				t.Errorf("%s became %q, want %q", symbol, got, want)
			}
		}
	}
	if got := PortableName(FullName("f[abi:ne190107](std::__1::mutex&)")); got != "f(std::mutex&)" {
		t.Errorf("a full name became %q", got)
	}
}
