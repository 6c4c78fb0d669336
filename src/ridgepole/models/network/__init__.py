"""One neural network engine, and the two models that are built on it.

The engine, in reading order:

    shape       where each weight and each unit sits in memory
    layers      the forward pass, and backpropagation
    losses      each loss and its derivative
    optimisers  from a gradient to a step
    training    the loop
    ensemble    trained networks, ready to predict
    products    the matrix products under all of it

`mlp` is one textbook network. `deep` trains several as `schedule` plans, each without one of the
`folds`, on the inputs that `embedded` prepares.
"""
