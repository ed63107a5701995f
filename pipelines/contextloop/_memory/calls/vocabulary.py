"""Words that a template keeps whatever their case and place. Part of the stored masking rules."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMMON_WORDS = word_set(
    """
    a aborted access account accepted address after all allowed already an and api argument arguments
    assertion at attribute authentication authorization available bad be before broken busy by call can
    cancelled cannot caused check client closed code column command conflict connect connection constraint
    content could cpu critical csv data database deadline deadlock debug declined denied detail did
    directory disabled disk dns do does down duplicate empty entity eof err errno error errors exceeded
    exception exhausted exist exists exit expected expired fail failed failure false fatal field file for
    forbidden foreign format found from function gateway get gone gpu group grpc has head header host html
    http https i/o id ids implemented in index info input insufficient internal invalid io ip is it json key
    killed large limit line locked login malformed many media memory message method missing module mysql
    name network no none not null number object of ok on only oom operation option or order out overloaded
    parameter password patch path payload payment permission permitted please post postgresql precondition
    primary process put query quota rate read reason refused rejected remote request requests required reset
    resource response retry rpc select server service sql sqlite sqlstate ssh ssl state status such syntax
    system table tcp temporarily temporary the this time time-out timed timeout tls to token too traceback
    true try type udp unable unauthenticated unauthorized unavailable undefined unexpected unique unknown
    unprocessable unreachable unsupported uri url usage user utc utf-8 uuid validation value version warn
    warning was where with write xml yaml you your

    eacces eaddrinuse eai_again econnaborted econnrefused econnreset eexist ehostunreach einval eisdir
    emfile enetunreach enoent enomem enospc enotdir enotfound eperm epipe etimedout sigabrt sigkill sigsegv
    sigterm

    accessdenied already_exists crashloopbackoff deadline_exceeded failed_precondition imagepullbackoff
    invalid_argument nosuchbucket nosuchkey not_found oomkilled permission_denied resource_exhausted

    erreur erro errore fehler ошибка
    """
)

# From version 2, a code such as `card_declined` is kept if it has a fault word, and all its words are known.
FAULT_WORDS = word_set(
    """
    aborted already bad blocked busy cannot closed conflict declined denied deprecated disabled duplicate
    empty err error exceeded exhausted exists expired failed failure forbidden frozen held illegal incorrect
    insufficient invalid limit limited locked malformed mismatch missing no not out overloaded rejected
    required revoked stale suspended throttled timeout too unauthenticated unauthorized unavailable undefined
    unexpected unknown unprocessable unsupported violation wrong
    """
)
CODE_WORDS = word_set(
    """
    action amount approval arg args auth balance body branch bucket capacity card cart channel charge config
    configured context country credential credentials currency cursor customer date dependency document email
    enabled enum env environment event expiry export filter flag funds grant idempotency image import instance
    integer invoice item job length lock long match max method model namespace package page param parameters
    params paid pending period phone plan policy port price product project property quantity range ready
    record reference refund refunded region repo repository role route scheme schema scope session set short
    signature size small stock string subscription supported tag target tax tenant ticket timestamp transition
    unit valid variable verified window zone
    """
)
