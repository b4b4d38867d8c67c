// What Go's text/template and sprig make of each template. The conformance suite asks Helm, which is built on both.

export const DATA = {
  name: "Dev",
  empty: "",
  off: false,
  size: 50,
  big: 1_000_000,
  tiny: 0.000_01,
  version: "v1.34.3",
  zones: ["a", "b", "c"],
  none: [],
  oidc: { id: "x<y", claims: { user: "email" } },
  disks: [{ name: "etcd", size: 10 }],
};

export const RENDERED = [
  ["{{ .name }}/{{ .oidc.claims.user }}/{{ $.size }}", "Dev/email/50"],
  [
    "{{ .zones }} {{ .oidc }} {{ .big }} {{ .tiny }} {{ 1000000 }} {{ 1.5 }}",
    "[a b c] map[claims:map[user:email] id:x<y] 1e+06 1e-05 1000000 1.5",
  ],
  ['a \n {{- /* }} */ -}} \n b {{-3}} {{ `}}` }}{{ "\\n" }}}}', "ab -3 }}\n}}"],
  ["{{ if .empty }}1{{ else if .none }}2{{ else if .oidc }}3{{ else }}4{{ end }}", "3"],
  ["{{ with .off }}1{{ else with .oidc }}{{ .id }}{{ $.name }}{{ end }}", "x<yDev"],
  ["{{ range $i, $z := .zones }}{{ if $i }},{{ end }}{{ $z }}{{ . }}{{ end }}", "aa,bb,cc"],
  ["{{ range $k, $v := .oidc }}{{ $k }} {{ end }}{{ range $d := .disks }}{{ $d.size }}{{ end }}", "claims id 10"],
  ["{{ range .none }}1{{ else }}2{{ end }}{{ range .missing }}3{{ end }}", "2"],
  ['{{ range .zones }}{{ if eq . "a" }}{{ continue }}{{ end }}{{ . }}{{ break }}{{ end }}', "b"],
  ["{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ $x := 3 }}{{ end }}{{ $x }}", "2"],
  ["{{ and .zones .name }}|{{ and .off (fail `no`) }}|{{ or .empty .size }}|{{ not .none }}", "Dev|false|50|true"],
  [
    '{{ eq .name "a" "Dev" }} {{ ne .missing "" }} {{ gt (len .zones) 2 }} {{ le .size 50.0 }} {{ lt "a" "b" }} {{ ge 1 2 }}',
    "true true true true true false",
  ],
  [
    '{{ index .zones 1 }} {{ index .oidc "claims" "user" }} {{ (index .disks 0).name }} {{ len "é" }}',
    "b email etcd 2",
  ],
  [
    '{{ printf "%s-%03d %q %v %.1f %-3s| %t 100%%" .name 7 .name .zones .size "a" .off }}',
    'Dev-007 "Dev" [a b c] 50.0 a  | false 100%',
  ],
  ['{{ print 1 2 "a" 3 }}', "1 2a3"],
  [
    '{{ .empty | default "x" | upper }} {{ .missing | default 2 }} {{ empty .none }} {{ coalesce .empty .name }} {{ ternary 1 2 .off }}',
    "X 2 true Dev 2",
  ],
  [
    '{{ kindIs "map" .oidc }} {{ kindIs "float64" .size }} {{ toString .size | quote }} {{ squote .name .missing }}',
    "true true \"50\" 'Dev'",
  ],
  [
    "{{ toJson .oidc }} {{ toJson (list 1 .big nil) }}",
    '{"claims":{"user":"email"},"id":"x\\u003cy"} [1,1000000,null]',
  ],
  [
    '{{ .version | trimPrefix "v" | trimSuffix ".3" | replace "." "$&" }} {{ lower .name }} {{ trim " a " }} {{ trunc 2 .name }} {{ trunc -2 .name }}',
    "1$&34 dev a De ev",
  ],
  [
    '{{ contains "e" .name }} {{ hasPrefix "e" .name }} {{ hasSuffix "v" .name }} {{ regexMatch "^v1\\\\.3[0-9]" .version }}',
    "true false true true",
  ],
  ['{{ "a\\nb\\n" | indent 2 }}|{{ nindent 1 "c" }}', "  a\n  b\n  |\n c"],
  ["{{ b64enc .name }} {{ b64dec `RGV2` }} {{ sha256sum `` | trunc 8 }}", "RGV2 Dev e3b0c442"],
  [
    '{{ join "," .zones }} {{ splitList "." .version | last }} {{ first .zones }} {{ has "b" .zones }} {{ append .zones 1 }} {{ concat .zones .zones | len }}',
    "a,b,c 3 a true [a b c 1] 6",
  ],
  [
    '{{ dict "b" 1 "a" 2 }} {{ hasKey .oidc "id" }} {{ get .oidc "no" }}| {{ keys .oidc | sortAlpha }}',
    "map[a:2 b:1] true | [claims id]",
  ],
  [
    '{{ int .big }} {{ int64 "7" }} {{ int "x" }} {{ float64 "1.5" }} {{ add .size 1 2 }} {{ sub 1 3 }} {{ mul 2 3 }} {{ div 7 2 }} {{ mod 7 2 }} {{ max 1 .size }} {{ min 1 2 }}',
    "1000000 7 0 1.5 53 -2 6 3 1 50 1",
  ],
  [
    '{{ $v := semver .version }}{{ printf "v%d.%d" $v.Major $v.Minor }} {{ (semver "1.2-rc.1+b").Patch }} {{ $v }} {{ $v.Original }} {{ $v.Compare (semver "1.35") }}',
    "v1.34 0 1.34.3 v1.34.3 -1",
  ],
  [
    '{{ range list ">=1.29.0" "<1.34" ">1.33, <1.35" "~1.34" "1.33.x || ^1.0" ">1.34" ">=v1.30-0" }}{{ semverCompare . $.version }} {{ end }}',
    "true false true true true false true ",
  ],
  ['{{ semverCompare ">=1.30.0" "v1.31.0-rc.1" }} {{ semverCompare ">=1.30.0-0" "v1.31.0-rc.1" }}', "false true"],
];

/** Go fails on each too. */
export const FAILING = [
  ["{{ eq .size 50 }}", /type int is given where one of type float64/],
  ["{{ lt .missing 1 }}", /no value is given/],
  ["{{ upper .size }}", /where a string is needed/],
  ["{{ .name.first }}", /the field first/],
  ["{{ .name 1 }}", /a function/],
  ["{{ index .zones 3 }}", /no item 3/],
  ["{{ trunc 1 }}", /1 arguments are given where 2/],
  ["{{ range .name }}{{ end }}", /a list or a map/],
  ["{{ $x }}", /no variable \$x/],
  ["{{ div 1 0 }}", /other than 0/],
  ["{{ semver .name }}", /a version/],
  ['{{ fail "too small" }}', /too small/],
  ["{{ if .name }}", /has no "end"/],
  ["{{ end }}", /has no matching block/],
  ["{{ .name ", /not closed/],
  ["{{ (len .zones }}", /not closed/],
  ["{{ .name | }}{{ }}", /missing/],
  ["{{ if .off }}{{ constructor 1 }}{{ end }}", /the function "constructor"/],
];
