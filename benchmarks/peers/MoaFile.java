import com.yahoo.labs.samoa.instances.Instance;
import java.io.BufferedWriter;
import java.io.FileWriter;
import java.io.IOException;
import moa.classifiers.bayes.NaiveBayes;
import moa.streams.ArffFileStream;

/** INPUT.arff OUTPUT: scores and then learns each row, and writes the second class's probability. */
public class MoaFile {
    public static void main(String[] arguments) throws IOException {
        ArffFileStream rows = new ArffFileStream(arguments[0], -1);
        NaiveBayes model = new NaiveBayes();
        model.setModelContext(rows.getHeader());
        model.prepareForUse();
        try (BufferedWriter output = new BufferedWriter(new FileWriter(arguments[1]))) {
            while (rows.hasMoreInstances()) {
                Instance row = rows.nextInstance().getData();
                double[] votes = model.getVotesForInstance(row);
                double total = votes.length < 2 ? 0 : votes[0] + votes[1];
                output.write(Double.toString(total > 0 ? votes[1] / total : 0));
                output.newLine();
                model.trainOnInstance(row);
            }
        }
    }
}
