#include "probe/mask_rules.h"

#include <ctype.h>
#include <fnmatch.h>

#define NAME_MAX_BYTES 128
#define NAME_MAX_PARTS 16

/* A name is cut into parts: "db.adminPassword2" has db, admin and Password. */
static const char secret_parts[] = "*password *passwd *passphrase *passcode *pass *pwd pw *secret *token *apikey "
                                   "*accesskey *secretkey *privatekey *authkey credential credentials creds passin "
                                   "passout psk bearer jwt masterauth authorization cookie setcookie";
static const char lookalike_parts[] = "bypass compass *askpass surpass multipass lowpass highpass bandpass oldpwd";
/* These make the name say something about a secret: --no-password, --password-file. */
static const char innocent_first_parts[] = "no skip ask prompt disable enable use with without max min num show "
                                           "one two single first second";
static const char innocent_last_parts[] =
    "file files path dir directory fd stdin env var command cmd program helper provider plugin store cache name type "
    "mode method format url uri endpoint server host port ttl timeout lifetime expiry expiration age interval length "
    "len size count limit policy prompt authentication auth required enabled issuer audience through thru jar user "
    "username namespace config webhook";
/* "key" alone is as often a sort key or a file. */
static const char key_qualifiers[] = "api access secret private license licence encryption encrypt account master "
                                     "shared auth signing app application session subscription admin storage";
static const char innocent_values[] = "yes no true false on off none null 0 1 2 -";

static const char token_prefixes[] = "ghp_* gho_* ghu_* ghs_* ghr_* github_pat_* glpat-* glrt-* xoxb-* xoxp-* xapp-* "
                                     "sk_live_* rk_live_* sk-proj-* sk-ant-* hvs.* dckr_pat_* eyJhbGci* eyJ0eXAi*";
#define TOKEN_MIN_BYTES 24

#define MYSQL "mysql* mariadb* mycli mydumper myloader xtrabackup mariabackup innobackupex"
#define LDAP "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami ldapmodrdn ldapcompare"
#define SAMBA "smbclient smbget smbcacls rpcclient net samba-tool"
#define ORACLE "sqlplus rman exp imp expdp impdp sqlldr dgmgrl sql sqlcl nid"

static const ProgramOption program_options[] = {
    {MYSQL " 7z 7za 7zr rar unrar", "-p", .attached = true},
    {"sshpass", "-p", .attached = true, .separate = true, .once = true},
    /* "login" is the subcommand of docker, podman, helm, oc, az and others. */
    {"login mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat cqlsh useradd usermod", "-p",
     .attached = true, .separate = true},
    {"ipmitool sqlcmd bcp isql tsql zip unzip mosquitto_pub mosquitto_sub", "-P", .attached = true, .separate = true},
    {"redis-cli valkey-cli redis-benchmark", "-a", .separate = true},
    {LDAP, "-w", .attached = true, .separate = true},
    {"ldappasswd slappasswd", "-s", .separate = true},
    {"openssl", "-k", .separate = true},
    {"openssl", "-K", .separate = true},
    {"ssh-keygen", "-N", .separate = true},
    {"ssh-keygen", "-P", .separate = true},
    {"snmpget snmpset snmpwalk snmpbulkwalk", "-c", .attached = true, .separate = true},
    {"snmpget snmpset snmpwalk snmpbulkwalk", "-A", .separate = true},
    {"snmpget snmpset snmpwalk snmpbulkwalk", "-X", .separate = true},
    {"curl", "-u", .attached = true, .separate = true, .after = ':'},
    {"curl", "-U", .attached = true, .separate = true, .after = ':'},
    {"curl etcdctl", "--user", .attached = true, .separate = true, .after = ':'},
    {"curl", "--proxy-user", .attached = true, .separate = true, .after = ':'},
    {"curl", "-b", .separate = true, .after = '='},
    {"http https xh", "-a", .separate = true, .after = ':'},
    {"lftp", "-u", .separate = true, .after = ','},
    {SAMBA, "-U", .attached = true, .separate = true, .after = '%'},
    {SAMBA, "--user", .attached = true, .separate = true, .after = '%'},
};

/* Keeps the last parts of a name that has too many. */
static size_t split_name(Span name, Span parts[static NAME_MAX_PARTS]) {
    size_t count = 0;
    for (const char *p = name.start; p < name.end;) {
        if (!isalpha((unsigned char)*p)) {
            p++;
            continue;
        }
        const char *start = p++;
        while (p < name.end && isalpha((unsigned char)*p) &&
               !(isupper((unsigned char)*p) && islower((unsigned char)p[-1])))
            p++;
        if (count == NAME_MAX_PARTS)
            memmove(parts, parts + 1, --count * sizeof(*parts));
        parts[count++] = (Span){start, p};
    }
    return count;
}

static bool matches_pattern(Span name, const Strings *patterns) {
    char text[NAME_MAX_BYTES + 1];
    snprintf(text, sizeof(text), "%.*s", (int)MIN(span_length(name), NAME_MAX_BYTES), name.start);
    const char *bare = text + strspn(text, "-"), *property = startswith(text, "-D");
    FOREACH(item, patterns->items, patterns->count) {
        const char *pattern = *item + strspn(*item, "-");
        if (fnmatch(pattern, bare, FNM_CASEFOLD) == 0 || (property && fnmatch(pattern, property, FNM_CASEFOLD) == 0))
            return true;
    }
    return false;
}

static bool is_variable(Span name) {
    for (const char *p = name.start; p < name.end; p++)
        if (islower((unsigned char)*p) || *p == '-')
            return false;
    return true;
}

bool name_hides_value(Span name, Span value, const Strings *patterns) {
    if (span_length(name) == 0 || span_length(value) == 0)
        return false;
    if (matches_pattern(name, patterns))
        return true;

    Span parts[NAME_MAX_PARTS];
    size_t count = split_name(name, parts);
    if (count == 0)
        return false;
    Span last = parts[count - 1];
    if (span_in(last, innocent_last_parts) || span_in(parts[0], innocent_first_parts) ||
        span_in(value, innocent_values))
        return span_in(last, "auth") && (is_variable(name) || memchr(value.start, ':', span_length(value)));

    bool is_path = span_in(value, "/* ./* ~/*");
    if (is_path && span_in(last, "pwd credentials cookie"))
        return false;
    FOREACH(part, parts, count)
        if (span_in(*part, secret_parts) && !span_in(*part, lookalike_parts))
            return true;
    if (!span_in(last, "key") || is_path)
        return false;
    return is_variable(name) || (count > 1 && span_in(parts[count - 2], key_qualifiers));
}

bool word_is_token(Span word) {
    return span_length(word) >= TOKEN_MIN_BYTES && span_in(word, token_prefixes);
}

bool program_is_oracle(Span program) {
    return span_in(program, ORACLE);
}

bool program_is_known(Span program) {
    FOREACH(option, program_options, ELEMENTS(program_options))
        if (span_in(program, option->programs))
            return true;
    return program_is_oracle(program);
}

/* Whether `word` is a run of short options that ends in `option`, as -sSu does in -u. */
static bool ends_cluster(Span word, const char *option) {
    if (option[1] == '-' || span_length(word) > 6 || word.end[-1] != option[1])
        return false;
    for (const char *p = word.start + 1; p < word.end; p++)
        if (!isalpha((unsigned char)*p))
            return false;
    return true;
}

const ProgramOption *program_option_find(Span program, Span word, Span *ret_value) {
    if (span_length(word) < 2 || *word.start != '-')
        return NULL;
    FOREACH(option, program_options, ELEMENTS(program_options)) {
        size_t length = strlen(option->option);
        Span value = {word.end, word.end};
        if (span_length(word) >= length && memcmp(word.start, option->option, length) == 0)
            value.start = word.start + length;
        else if (!option->after || !ends_cluster(word, option->option))
            continue;
        if (option->option[1] == '-' && span_length(value) > 0 && *value.start != '=')
            continue;
        if ((span_length(value) > 0 ? option->attached : option->separate) && span_in(program, option->programs)) {
            *ret_value = value;
            return option;
        }
    }
    return NULL;
}
