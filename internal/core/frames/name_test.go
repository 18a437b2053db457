package frames

import "testing"

var shortNames = []struct{ symbol, want string }{
	{"main", "main"},
	{"DB::Block::insert(DB::ColumnWithTypeAndName) const &", "DB::Block::insert"},
	{"std::vector<int> const& DB::f<int, (char)1>(void (*)(int))", "DB::f"},
	{"DB::(anonymous namespace)::run[abi:ne190107](int)", "DB::(anonymous namespace)::run"},
	{"(anonymous namespace)::T (anonymous namespace)::make<int>()", "(anonymous namespace)::make"},
	{"DB::f(int) const::$_0::operator()() const", "DB::f::$_0::operator()"},
	{"auto DB::f()::'lambda'(auto&)::operator()<int>(auto&) const", "DB::f::'lambda'::operator()"},
	{"bool DB::operator<<int>(A<int>, A<int>)", "DB::operator<"},
	{"DB::Out& DB::operator<<<int>(DB::Out&, int)", "DB::operator<<"},
	{"DB::Out& DB::operator<< <int>(DB::Out&, int)", "DB::operator<<"},
	{"DB::A<int>::operator->() const", "DB::A::operator->"},
	{"DB::A::operator[](unsigned long)", "DB::A::operator[]"},
	{"DB::A::operator unsigned long() const", "DB::A::operator unsigned long"},
	{"DB::operators::apply(int)", "DB::operators::apply"},
	{"operator new[](unsigned long)", "operator new[]"},
	{"non-virtual thunk to DB::A<int>::~A()", "non-virtual thunk to DB::A::~A"},
	{"decltype(std::declval<F>()()) std::__invoke<F&>(F&)", "std::__invoke"},
	{"std::enable_if<sizeof (T) < 8, void>::type DB::f<T>()", "DB::f"},
	{"std::enable_if<(sizeof (T) > 8), void>::type DB::f<T>()", "DB::f"},
	{"void DB::f<&DB::A::operator<(int)>()", "DB::f"},
	{"void (*DB::handler<int>(int))(char)", "DB::handler"},
	{"DB::f(int) (.llvm.123)", "DB::f"},
	{"DB::f(int) [clone .cold]", "DB::f"},
	{"memcpy@@GLIBC_2.14", "memcpy"},
	{"inflate.part.0.cold", "inflate"},
	{"net/http.(*conn).serve", "net/http.(*conn).serve"},
	{"slices.SortFunc[go.shape.[]int,go.shape.int].func1", "slices.SortFunc[go.shape.[]int,go.shape.int].func1"},
	{"main.(*reader).part", "main.(*reader).part"},
	{"java.util.HashMap.<init>", "java.util.HashMap.<init>"},
	{"java/util/HashMap.get(Ljava/lang/Object;)Ljava/lang/Object;", "java/util/HashMap.get(Ljava/lang/Object;)Ljava/lang/Object;"},
	{"DB::log(char const*, ...)", "DB::log"},
	{"[vdso]", "[vdso]"},
	{"DB::cut<std::vector<in", "DB::cut<std::vector<in"},
	{"_Znotmangled", "_Znotmangled"},
	{"_ZN2DB1fIiEEvT_.cold", "DB::f"},
}

func TestShortNameKeepsOnlyTheQualifiedName(t *testing.T) {
	t.Parallel()
	for _, tt := range shortNames {
		if got := ShortName(tt.symbol); got != tt.want {
			t.Errorf("ShortName(%q) = %q, want %q", tt.symbol, got, tt.want)
		}
	}
}

// A binary gives the mangled form, and the server what llvm-cxxfilt prints.
func TestMangledAndDemangledNamesShortenAlike(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ mangled, demangled string }{
		{"_ZZN2DB1fEiENKUlvE_clEv", "DB::f(int)::'lambda'()::operator()() const"},
		{"_ZZN2DB1fEiENKUliE0_clEi", "DB::f(int)::'lambda0'(int)::operator()(int) const"},
		{"_ZZN2DB1fEiENK3$_0clEv", "DB::f(int)::$_0::operator()() const"},
		{"_ZZN2DB1fIiEEvT_ENKUlvE_clEv", "void DB::f<int>(int)::'lambda'()::operator()() const"},
		{"_ZN2DB12_GLOBAL__N_11fB5cxx11Ev", "DB::(anonymous namespace)::f[abi:cxx11]()"},
		{"_ZThn8_N2DB1AD1Ev", "non-virtual thunk to DB::A::~A()"},
		{"_ZN2DB1fIiEEPFvcEi", "void (*DB::f<int>(int))(char)"},
	} {
		if a, b := ShortName(tt.mangled), ShortName(tt.demangled); a != b {
			t.Errorf("%s shortens to %q, but demangled to %q", tt.mangled, a, b)
		}
		if got := FullName(tt.mangled); got != tt.demangled {
			t.Errorf("FullName(%s) = %q, want %q", tt.mangled, got, tt.demangled)
		}
	}
}

func FuzzShortName(f *testing.F) {
	for _, tt := range shortNames {
		f.Add(tt.symbol)
	}
	f.Add(".cold")
	f.Fuzz(func(t *testing.T, symbol string) {
		if symbol != "" && (ShortName(symbol) == "" || FullName(symbol) == "") {
			t.Errorf("%q lost its name", symbol)
		}
	})
}

func TestPortableNameIsTheSameInEveryBuild(t *testing.T) {
	t.Parallel()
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
