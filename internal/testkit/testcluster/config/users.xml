<clickhouse>
    <profiles>
        <default>
        {{- range $name, $value := .Options.Settings}}
            <{{$name}}>{{html $value}}</{{$name}}>
        {{- end}}
        </default>
        <admin><allow_introspection_functions>1</allow_introspection_functions></admin>
        <reader><readonly>1</readonly></reader>
    {{- range .Options.Users}}
        <user_{{.Name}}>
        {{- range $name, $value := .Settings}}
            <{{$name}}>{{html $value}}</{{$name}}>
        {{- end}}
        {{- if .Constraints}}
            <constraints>{{range $name, $xml := .Constraints}}<{{$name}}>{{$xml}}</{{$name}}>{{end}}</constraints>
        {{- end}}
        </user_{{.Name}}>
    {{- end}}
    </profiles>
    <users>
        <default><password/><profile>admin</profile><access_management>1</access_management></default>
        <secret><password>{{html .SecretPassword}}</password><profile>admin</profile></secret>
        <reader><password/><profile>reader</profile></reader>
    {{- range .Options.Users}}
        <{{.Name}}>
            <password>{{html .Password}}</password>
            <profile>user_{{.Name}}</profile>
            <grants>
                <query>GRANT USAGE ON *.*</query>
            {{- range .Grants}}
                <query>{{html .}}</query>
            {{- end}}
            </grants>
        </{{.Name}}>
    {{- end}}
    </users>
</clickhouse>
