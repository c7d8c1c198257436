"""Asks for memory that is about to be needed. Any address will do."""

cdef extern from *:
    """
    #ifdef _MSC_VER
    #define bm_prefetch(address) ((void)(address))
    #else
    #define bm_prefetch(address) __builtin_prefetch(address)
    #endif
    """
    void prefetch "bm_prefetch"(const void* address) noexcept nogil
