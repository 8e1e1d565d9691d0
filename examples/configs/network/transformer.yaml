_target_: transformer.Transformer
tokens: 16
width: 32
heads: 4
