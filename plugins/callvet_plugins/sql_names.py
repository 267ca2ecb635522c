"""The functions and the syntax that `sql` knows to be free of side effects. Anything else is refused."""

import re
from functools import cache

from sqlglot import Dialect, exp


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The functions that sqlglot knows which read files, secrets or tables by name, call a model, or run other functions.
IMPURE = re.compile(
    r"""ai_\w+ | a_i_\w+ | ml_\w+ | m_l_\w+ | read_\w+ | (?:try_)?to_file | (?:dynamic_)?identifier
    | generate(?:_(?:bool|double|int|table|text|embedding|text_embedding))? | embed | forecast | predict
    | agg | apply | directory | merge | next_value_for | secret | semantic_view | vector_search | view""",
    re.VERBOSE,
)

# PostgreSQL reads `(x).f` as `f(x)`. These are its functions of one argument that have side effects.
CALLED_AS_A_FIELD = re.compile(
    r"""pg_(?:advisory|backup|cancel|create|drop|file|get|import|log|logical|ls|prewarm|promote|read|replication
        |sleep|start|stat|stop|terminate|try)(?:_\w+)?
    | lo_(?:close|creat|create|get|import|unlink) | dblink\w* | brin_summarize_new_values
    | gin_clean_pending_list | setseed | ts_stat | current_setting""",
    re.VERBOSE,
)

# The functions that may stand in place of a table. Others there tend to read files or other tables.
TABLE_FUNCTIONS = _words("""
    explode explode_outer flatten generate_series generate_subscripts generator inline json_array_elements
    json_array_elements_text json_each json_each_text json_object_keys json_populate_record
    json_populate_recordset json_to_record json_to_recordset json_tree json_tuple jsonb_array_elements
    jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_keys jsonb_path_query
    jsonb_populate_record jsonb_populate_recordset jsonb_to_record jsonb_to_recordset numbers posexplode
    posexplode_outer range regexp_matches regexp_split_to_table sequence split_to_table stack string_split
    string_to_table strtok_split_to_table unnest
""")

# Built-in functions that sqlglot has no entry for, in at least one database that has them.
_MORE = _words("""
    all any array grouping row some tuple values

    age clock_timestamp date_part isfinite make_date make_time make_timestamp make_timestamptz now
    statement_timestamp timeofday timezone to_date to_timestamp transaction_timestamp
    adddate addtime convert_tz curdate curtime date_format from_days from_unixtime get_format makedate maketime
    microsecond period_add period_diff sec_to_time subdate subtime sysdate time_format time_to_sec timediff
    timestampadd to_seconds unix_timestamp weekday yearweek julianday strftime unixepoch
    dateadd datename datepart datetime2fromparts datetimeoffsetfromparts datetrunc date_bucket getdate getutcdate
    isdate switchoffset sysdatetime sysutcdatetime todatetimeoffset from_tz new_time numtodsinterval
    numtoyminterval sys_extract_utc to_timestamp_tz century date_diff datesub dayofweek decade epoch epoch_ns era
    isoyear millisecond time_bucket today try_strptime yesterday current_timestamp from_unixtime_nanos
    last_day_of_month parse_duration timezone_hour to_iso8601 to_milliseconds make_dt_interval

    bin btrim conv field format hex instrb lengthb mid nchar oct octet_length ord patindex printf quote
    quote_ident quote_literal quote_nullable quotename datalength difference regexp_match regexp_matches
    regexp_split_to_array similarity word_similarity str strcmp string_escape substrb to_ascii unaccent unistr
    nlssort codepoint hamming_distance strip_accents regexp_escape prefix suffix format_number format_string
    url_decode url_encode url_extract_host url_extract_parameter url_extract_path convert_from convert_to
    get_byte crc32 sha224 sha256 sha384 sha512 checksum binary_checksum hash xxhash64 ora_hash rawtohex hextoraw
    bin_to_uuid uuid_to_bin inet_aton inet_ntoa inet6_aton inet6_ntoa
    abbrev broadcast hostmask set_masklen family masklen netmask network

    acosd asind atand atan2d cosd sind tand div gcd lcm min_scale scale trim_scale bitand bit_count pmod bround
    remainder isnumeric choose isnull lnnvl num_nonnulls num_nulls likely unlikely try_parse randomblob zeroblob

    bit_and bit_or bit_xor every listagg total std stdevp var varp product histogram entropy mad mean geomean
    ratio_to_report stats_mode percentile checksum_agg map_agg multimap_agg geometric_mean range_agg

    array_dims array_fill array_lower array_ndims array_positions array_replace array_to_json array_upper
    trim_array array_intersect list_sum list_avg list_count list_extract list_position list_unique
    daterange int4range int8range numrange tsrange tstzrange isempty lower_inc lower_inf upper_inc upper_inf
    enum_first enum_last enum_range point

    json json_agg json_array json_array_length json_arrayagg json_build_array json_build_object json_contains
    json_contains_path json_depth json_extract_path json_group_array json_group_object json_insert json_length
    json_merge_patch json_merge_preserve json_modify json_object_agg json_overlaps json_patch json_pretty
    json_query json_quote json_replace json_search json_size json_typeof json_unquote json_valid json_value isjson
    jsonb jsonb_agg jsonb_array_length jsonb_build_array jsonb_build_object jsonb_extract_path
    jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg jsonb_path_exists jsonb_path_match
    jsonb_path_query_array jsonb_path_query_first jsonb_set_lax jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof
    row_to_json to_json to_jsonb xmlagg xmlconcat xmlforest xpath xpath_exists

    bm25 highlight snippet phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank
    ts_rank_cd websearch_to_tsquery
    array_to_tsvector tsvector_to_array jsonb_to_tsvector numnode strip

    st_area st_asgeojson st_astext st_buffer st_centroid st_contains st_distance_sphere st_dwithin st_geomfromtext
    st_intersects st_length st_setsrid st_transform st_within

    col_description obj_description format_type pg_column_size pg_database_size pg_indexes_size pg_relation_size
    pg_size_pretty pg_table_size pg_total_relation_size pg_typeof database db_name object_name version

    adddays addhours addmonths addweeks addyears arrayelement arrayexists arraystringconcat empty endswith
    formatreadablesize fromunixtimestamp hasall hasany indexof intdiv isnotnull jsonextract jsonextractbool
    jsonextractfloat jsonextractint jsonhas lengthutf8 lowerutf8 multiif notempty replaceall replaceone
    replaceregexpall subtractdays subtracthours subtractmonths subtractyears todate todatetime todatetime64
    todayofmonth todayofyear todecimal32 todecimal64 tofloat32 tofloat64 tofloat64ornull tohour toint32 toint64
    toint64ornull tominute tomonth toquarter tostartofinterval tostartofweek tostring totimezone touint8 touint32
    touint64 tounixtimestamp toweek toyear toyyyymm toyyyymmdd upperutf8
""")

# The parts of a statement besides its values, operators and functions, by sqlglot's names for them.
_SYNTAX = _words("""
    Select Subquery Union Except Intersect Values Describe Insert Update Delete Merge When Whens OnConflict
    Returning Schema With CTE RecursiveWithSearch From Join Lateral Table TableAlias TableFromRows TableSample
    Where PreWhere Group Cube Rollup GroupingSets Having Qualify Order Ordered WithFill Sort Cluster Distribute
    Limit LimitOptions Offset Fetch Distinct Alias Aliases Star Identifier Var Tuple Lambda Slice Final
    WindowSpec WithinGroup Filter IgnoreNulls RespectNulls HavingMax Connect Prior Pivot PivotAlias PivotAny
    UnpivotColumns MatchRecognize MatchRecognizeMeasure Partition Version HistoricalData ForClause QueryOption
    WithTableHint IndexTableHint DataType DataTypeParam PseudoType ObjectIdentifier ColumnDef Interval IntervalSpan
    AtTimeZone AtIndex FromTimeZone Introducer National CharacterSet Variadic PositionalColumn OnCondition
    OverflowTruncateBehavior FormatJson JSON JSONKeyValue JSONColumnDef JSONSchema JSONValue JSONExtractQuote
    OpenJSONColumnDef XMLNamespace XMLKeyValueOption ColumnConstraint PathColumnConstraint
""")


@cache
def pure_functions(dialect: str) -> frozenset[str]:
    """The functions that have no side effects. With no dialect, those of the three commonest databases."""
    names = set(_MORE | TABLE_FUNCTIONS)
    for name in [dialect] if dialect else ["postgres", "mysql", "sqlite"]:
        parser = Dialect.get_or_raise(name).parser_class
        names.update(function.lower() for function in [*parser.FUNCTIONS, *parser.FUNCTION_PARSERS])
    return frozenset(name for name in names if not IMPURE.fullmatch(name))


def is_understood(node: exp.Expr) -> bool:
    """PostgreSQL's OPERATOR(schema.+) is a call to someone's own function."""
    is_value = isinstance(node, exp.Condition | exp.Func | exp.JSONPath | exp.JSONPathPart)
    return (is_value and not isinstance(node, exp.Operator)) or type(node).__name__ in _SYNTAX
