"""Operations in torch that several models use."""
